//! A command's arguments as options and operands, as `getopt` reads them.

use toolbooth_detect::words::is_one_of;

pub(super) struct Args<'a> {
    /// Each with its dashes, and its value if it has one.
    options: Vec<(String, Option<&'a str>)>,
    pub(super) operands: Vec<&'a str>,
}

impl<'a> Args<'a> {
    /// `with_value` lists the options that take one, such as `-o --output`.
    pub(super) fn parse(args: &'a [String], with_value: &str) -> Self {
        let (mut options, mut operands) = (Vec::new(), Vec::new());
        let mut rest = args.iter().map(String::as_str);
        while let Some(arg) = rest.next() {
            if arg == "--" {
                operands.extend(rest.by_ref());
            } else if let Some((name, value)) = arg.split_once('=').filter(|_| arg.starts_with("--")) {
                options.push((name.to_owned(), Some(value)));
            } else if arg.starts_with("--") {
                options.push((arg.to_owned(), is_one_of(arg, with_value).then(|| rest.next()).flatten()));
            } else if let Some(cluster) = arg.strip_prefix('-').filter(|cluster| !cluster.is_empty()) {
                let mut letters = cluster.chars();
                while let Some(name) = letters.next().map(|letter| format!("-{letter}")) {
                    if is_one_of(&name, with_value) {
                        let joined = Some(letters.as_str()).filter(|joined| !joined.is_empty());
                        options.push((name, joined.or_else(|| rest.next())));
                        break;
                    }
                    options.push((name, None));
                }
            } else {
                operands.push(arg);
            }
        }
        Self { options, operands }
    }

    /// Whether any of these options is given. A long one may be shortened.
    pub(super) fn has(&self, names: &str) -> bool {
        let is_meant = |given: &str, name: &str| given == name || given.len() > 4 && name.starts_with(given);
        self.options.iter().any(|(given, _)| names.split_whitespace().any(|name| is_meant(given, name)))
    }

    pub(super) fn values(&self, names: &str) -> Vec<&'a str> {
        self.options
            .iter()
            .filter(|(given, _)| is_one_of(given, names))
            .filter_map(|(_, value)| *value)
            .collect()
    }

    /// The operands, without the pattern or program that leads them unless one of these options gives it.
    pub(super) fn files(&self, gives_pattern: &str) -> &[&'a str] {
        self.operands.get(usize::from(!self.has(gives_pattern))..).unwrap_or_default()
    }
}

/// Each argument after the one before it, and `--name=value` as those two.
pub(super) fn with_options(args: &[String]) -> impl Iterator<Item = (&str, &str)> {
    let before = std::iter::once("").chain(args.iter().map(String::as_str));
    before.zip(args).map(|(before, arg)| {
        arg.split_once('=').filter(|(name, _)| !name.contains(' ')).unwrap_or((before, arg))
    })
}
