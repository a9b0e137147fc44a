//! Every command that a shell line would run, however it is nested or wrapped.

use brush_parser::ast::{
    AndOr, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList, ExtendedTestExpr,
    IoFileRedirectKind, IoFileRedirectTarget, IoRedirect, RedirectList, SimpleCommand,
};
use brush_parser::word::{self, WordPiece, WordPieceWithSource};
use brush_parser::{ParserOptions, Token};

use super::with_stack_for;
use super::wrappers::{self, Inner};

const MAX_SHELL_BYTES: usize = 256 << 10;
const MAX_TOKENS: usize = 10_000;
const MAX_EXPANSIONS: usize = 256;
/// How many steps of stack one level of these parsers can take.
const STACK_STEPS: usize = 24;

/// How deep substitutions, wrappers and brackets may nest. The parser backtracks, so depth costs dearly.
const MAX_NESTING: usize = 8;

/// One command.
#[derive(Default)]
pub(super) struct Invocation {
    /// Absent for a redirection or assignment that stands alone.
    pub(super) name: Option<String>,
    /// Without their quotes. Variables and substitutions stay as written.
    pub(super) args: Vec<String>,
    /// The files that its output is redirected to.
    pub(super) writes: Vec<String>,
}

/// A word without its quotes.
#[derive(Clone, Default)]
pub(super) struct Word {
    pub(super) text: String,
    /// Whether the shell would expand it into something that cannot be known here.
    pub(super) is_dynamic: bool,
}

type Outcome = Result<(), String>;

pub(super) fn commands(text: &str) -> Result<Vec<Invocation>, String> {
    if text.len() > MAX_SHELL_BYTES {
        return Err(format!("the command is longer than {} KiB", MAX_SHELL_BYTES >> 10));
    }
    let mut reader = Reader { found: Vec::new(), depth: 0, options: ParserOptions::default() };
    reader.script(text)?;
    Ok(reader.found)
}

struct Reader {
    found: Vec<Invocation>,
    depth: usize,
    options: ParserOptions,
}

impl Reader {
    /// The parsers recurse without a limit of their own, so each gets stack for the deepest input that it can meet.
    fn script(&mut self, text: &str) -> Outcome {
        let expansions = open_expansions(text);
        if expansions > MAX_EXPANSIONS {
            return Err(format!("the command has more than {MAX_EXPANSIONS} substitutions"));
        }
        let options = self.options.tokenizer_options();
        let tokens =
            with_stack_for(expansions * STACK_STEPS, || brush_parser::uncached_tokenize_str(text, &options));
        let tokens = tokens.map_err(|error| error.to_string())?;
        if tokens.len() > MAX_TOKENS {
            return Err(format!("the command has more than {MAX_TOKENS} words"));
        }
        check_nesting(tokens.iter().map(|token| match token {
            Token::Operator(text, _) => isize::from(text == "(") - isize::from(text == ")"),
            // `esac` can be passed as an argument, so only openings count.
            Token::Word(text, _) => isize::from(text == "case"),
        }))?;
        with_stack_for((tokens.len() + MAX_NESTING) * STACK_STEPS, || {
            let program =
                brush_parser::parse_tokens(&tokens, &self.options).map_err(|error| error.to_string())?;
            self.deeper(|reader| program.complete_commands.iter().try_for_each(|list| reader.list(list)))
        })
    }

    fn deeper(&mut self, read: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        self.depth += 1;
        check_nesting(std::iter::repeat_n(1, self.depth))?;
        read(self)?;
        self.depth -= 1;
        Ok(())
    }

    fn list(&mut self, list: &CompoundList) -> Outcome {
        for item in &list.0 {
            let rest = item.0.additional.iter().map(|(AndOr::And(next) | AndOr::Or(next))| next);
            let mut commands = [&item.0.first].into_iter().chain(rest).flat_map(|pipeline| &pipeline.seq);
            commands.try_for_each(|command| self.command(command))?;
        }
        Ok(())
    }

    fn command(&mut self, command: &Command) -> Outcome {
        let redirects: &Option<RedirectList> = match command {
            Command::Simple(simple) => return self.simple(simple),
            Command::Compound(compound, redirects) => self.compound(compound).map(|()| redirects)?,
            Command::Function(function) => self.compound(&function.body.0).map(|()| &function.body.1)?,
            Command::ExtendedTest(test, redirects) => self.test(&test.expr).map(|()| redirects)?,
        };
        let mut writes = Vec::new();
        redirects
            .iter()
            .flat_map(|list| &list.0)
            .try_for_each(|redirect| self.redirect(redirect, &mut writes))?;
        self.run(&[], writes)
    }

    fn compound(&mut self, compound: &CompoundCommand) -> Outcome {
        match compound {
            CompoundCommand::Arithmetic(arithmetic) => self.expansions(&arithmetic.expr.value),
            CompoundCommand::ArithmeticForClause(clause) => {
                let mut parts =
                    [&clause.initializer, &clause.condition, &clause.updater].into_iter().flatten();
                parts.try_for_each(|part| self.expansions(&part.value))?;
                self.list(&clause.body.list)
            }
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(subshell) => self.list(&subshell.list),
            CompoundCommand::ForClause(clause) => {
                clause.values.iter().flatten().try_for_each(|value| self.word(&value.value).map(drop))?;
                self.list(&clause.body.list)
            }
            CompoundCommand::CaseClause(clause) => {
                let mut words = clause.cases.iter().flat_map(|case| &case.patterns).chain([&clause.value]);
                words.try_for_each(|word| self.word(&word.value).map(drop))?;
                clause.cases.iter().filter_map(|case| case.cmd.as_ref()).try_for_each(|list| self.list(list))
            }
            CompoundCommand::IfClause(clause) => {
                let elses = clause
                    .elses
                    .iter()
                    .flatten()
                    .flat_map(|other| other.condition.iter().chain([&other.body]));
                [&clause.condition, &clause.then]
                    .into_iter()
                    .chain(elses)
                    .try_for_each(|list| self.list(list))
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.list(&clause.0).and_then(|()| self.list(&clause.1.list))
            }
            CompoundCommand::Coprocess(coprocess) => self.command(&coprocess.body),
        }
    }

    fn test(&mut self, test: &ExtendedTestExpr) -> Outcome {
        match test {
            ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                self.test(left).and_then(|()| self.test(right))
            }
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => self.test(inner),
            ExtendedTestExpr::UnaryTest(_, word) => self.word(&word.value).map(drop),
            ExtendedTestExpr::BinaryTest(_, left, right) => {
                self.word(&left.value).and_then(|_| self.word(&right.value)).map(drop)
            }
        }
    }

    fn simple(&mut self, command: &SimpleCommand) -> Outcome {
        let (mut words, mut writes) = (Vec::new(), Vec::new());
        for item in command.prefix.iter().flat_map(|prefix| &prefix.0) {
            self.item(item, &mut Vec::new(), &mut writes)?;
        }
        if let Some(name) = &command.word_or_name {
            words.push(self.word(&name.value)?);
        }
        for item in command.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.item(item, &mut words, &mut writes)?;
        }
        self.run(&words, writes)
    }

    fn item(&mut self, item: &Item, words: &mut Vec<Word>, writes: &mut Vec<String>) -> Outcome {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => {
                self.word(&word.value).map(|word| words.push(word))
            }
            Item::IoRedirect(redirect) => self.redirect(redirect, writes),
            Item::ProcessSubstitution(_, subshell) => self.list(&subshell.list),
        }
    }

    fn redirect(&mut self, redirect: &IoRedirect, writes: &mut Vec<String>) -> Outcome {
        let (target, is_output) = match redirect {
            IoRedirect::File(_, _, IoFileRedirectTarget::Fd(_)) => return Ok(()),
            IoRedirect::File(_, _, IoFileRedirectTarget::ProcessSubstitution(_, subshell)) => {
                return self.list(&subshell.list);
            }
            IoRedirect::HereDocument(_, here) if here.requires_expansion => {
                return self.expansions(&here.doc.value);
            }
            IoRedirect::HereDocument(..) => return Ok(()),
            IoRedirect::HereString(_, word) => (word, false),
            IoRedirect::OutputAndError(word, _) => (word, true),
            IoRedirect::File(
                _,
                kind,
                IoFileRedirectTarget::Filename(word) | IoFileRedirectTarget::Duplicate(word),
            ) => {
                let is_descriptor = matches!(kind, IoFileRedirectKind::DuplicateOutput)
                    && word.value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
                (
                    word,
                    !is_descriptor
                        && !matches!(kind, IoFileRedirectKind::Read | IoFileRedirectKind::DuplicateInput),
                )
            }
        };
        let target = self.word(&target.value)?.text;
        writes.extend((is_output && target != "/dev/null").then_some(target));
        Ok(())
    }

    /// Lists a command, and whatever it would run in turn.
    fn run(&mut self, words: &[Word], writes: Vec<String>) -> Outcome {
        let Some((program, args)) = words.split_first() else {
            self.found.extend((!writes.is_empty()).then_some(Invocation { writes, ..Invocation::default() }));
            return Ok(());
        };
        if program.is_dynamic {
            return Err(format!("the name of the command `{}` is known only when it runs", program.text));
        }
        let (folder, name) =
            program.text.rsplit_once('/').map_or((None, &*program.text), |(f, n)| (Some(f), n));
        // A program outside the system's folders is listed under both names: `./ls` must not pass for `ls`,
        // nor `/opt/rm` get past a rule on `rm`.
        let is_elsewhere = folder.is_some_and(|folder| !wrappers::SYSTEM_FOLDERS.contains(&folder));
        for name in is_elsewhere.then_some(&*program.text).into_iter().chain([name]) {
            let args = args.iter().map(|arg| arg.text.clone()).collect();
            self.found.push(Invocation { name: Some(name.to_owned()), args, writes: writes.clone() });
        }
        wrappers::inner(name, args)?.into_iter().try_for_each(|inner| match inner {
            Inner::Command(words) => self.deeper(|reader| reader.run(&words, Vec::new())),
            Inner::Script(text) => self.script(&text),
        })
    }

    fn word(&mut self, written: &str) -> Result<Word, String> {
        check_expansion_nesting(written)?;
        let mut word = Word::default();
        let pieces = with_stack_for(brackets(written) * STACK_STEPS, || word::parse(written, &self.options))
            .map_err(|error| error.to_string())?;
        self.pieces(&pieces, written, false, &mut word).map(|()| word)
    }

    /// Reads text in which only `$` and backquotes are special.
    fn expansions(&mut self, text: &str) -> Outcome {
        if !text.contains(['$', '`']) {
            return Ok(());
        }
        check_expansion_nesting(text)?;
        let pieces =
            with_stack_for(brackets(text) * STACK_STEPS, || word::parse_heredoc(text, &self.options))
                .map_err(|error| error.to_string())?;
        self.deeper(|reader| reader.pieces(&pieces, text, true, &mut Word::default()))
    }

    fn pieces(
        &mut self,
        pieces: &[WordPieceWithSource],
        written: &str,
        is_quoted: bool,
        word: &mut Word,
    ) -> Outcome {
        for WordPieceWithSource { piece, start_index, end_index } in pieces {
            let source = written.get(*start_index..*end_index).unwrap_or(written);
            let (text, is_dynamic) = match piece {
                WordPiece::Text(text) => {
                    let is_test = matches!(&**text, "[" | "{}");
                    (&**text, !is_quoted && !is_test && text.contains(['*', '?', '[', '{', '(']))
                }
                WordPiece::SingleQuotedText(text) => (&**text, false),
                WordPiece::AnsiCQuotedText(text) => (&**text, text.contains('\\')),
                WordPiece::EscapeSequence(escape) => (escape.get(1..).unwrap_or_default(), false),
                WordPiece::TildeExpansion(_) => (source, false),
                WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.pieces(inner, written, true, word).map(|()| ("", false))?
                }
                WordPiece::CommandSubstitution(script) => self.script(script).map(|()| (source, true))?,
                WordPiece::BackquotedCommandSubstitution(script) => {
                    self.script(&script.replace("\\`", "`").replace("\\$", "$")).map(|()| (source, true))?
                }
                WordPiece::ArithmeticExpression(inner) => {
                    self.expansions(&inner.value).map(|()| (source, true))?
                }
                WordPiece::ParameterExpansion(_) if source.ends_with("@P}") => {
                    return Err("a variable is expanded as a prompt, which can run anything".into());
                }
                WordPiece::ParameterExpansion(_) => {
                    self.expansions(source.get(1..).unwrap_or_default()).map(|()| (source, true))?
                }
            };
            word.text.push_str(text);
            word.is_dynamic |= is_dynamic;
        }
        Ok(())
    }
}

/// Closing brackets can be quoted, so in a word it is the openings that are counted.
fn check_expansion_nesting(word: &str) -> Outcome {
    check_nesting(std::iter::repeat_n(1, open_expansions(word)))?;
    // Inside a substitution plain brackets nest too.
    let inside =
        word.find("$(").or_else(|| word.find("$[")).and_then(|start| word.get(start..)).unwrap_or_default();
    check_nesting(inside.bytes().map(|byte| isize::from(byte == b'(') - isize::from(byte == b')')))
}

fn brackets(word: &str) -> usize {
    word.bytes().filter(|byte| b"([{".contains(byte)).count()
}

/// How many expansions could have another inside. One with nothing special in it is closed for certain.
fn open_expansions(text: &str) -> usize {
    let bytes = text.as_bytes();
    let opens = |at: usize| matches!(bytes.get(at..at + 2), Some(b"$(" | b"${" | b"$["));
    let is_simple = |at: usize| {
        let inside = bytes.get(at + 2..).unwrap_or_default();
        inside.iter().find(|byte| b"$`'\"\\({[)}]".contains(byte)).is_some_and(|byte| b")}]".contains(byte))
    };
    memchr::memchr_iter(b'$', bytes).filter(|&at| opens(at) && !is_simple(at)).count()
}

fn check_nesting(steps: impl Iterator<Item = isize>) -> Outcome {
    let mut depth = 0_usize;
    for step in steps {
        depth = depth.saturating_add_signed(step);
        if depth > MAX_NESTING {
            return Err(format!("the command nests deeper than {MAX_NESTING} levels"));
        }
    }
    Ok(())
}
