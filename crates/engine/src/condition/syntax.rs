//! A shell line as the simple commands in it, in the order in which they run.

use std::ops::Range;

use brush_parser::ast::{
    AndOr, AssignmentName, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList,
    ExtendedTestExpr, FunctionDefinition, IoFileRedirectKind, IoFileRedirectTarget, IoRedirect, Pipeline,
    RedirectList, SimpleCommand,
};
use brush_parser::word::{self, WordPiece, WordPieceWithSource};
use brush_parser::{ParserOptions, Token};

use super::with_stack_for;
use super::word::{Part, Word};

const MAX_SHELL_BYTES: usize = 256 << 10;
const MAX_TOKENS: usize = 10_000;
const MAX_EXPANSIONS: usize = 256;
/// How many steps of stack one level of these parsers can take.
const STACK_STEPS: usize = 24;

/// How deep substitutions, wrappers and brackets may nest. The parser backtracks, so depth costs dearly.
const MAX_NESTING: usize = 8;

pub(super) enum Step {
    Run(Simple),
    /// A subshell starts, whose changes of folder last until it is left.
    Enter,
    Leave,
    /// So many of the next steps are the body of a function.
    Define {
        name: String,
        length: usize,
    },
}

/// One command as it is written. A redirection or assignment that stands alone has no words.
#[derive(Default)]
pub(super) struct Simple {
    /// A `for` loop assigns each of its values.
    pub(super) assignments: Vec<(String, Word)>,
    pub(super) words: Vec<Word>,
    /// The files that its output is redirected to.
    pub(super) writes: Vec<Word>,
    pub(super) reads: Vec<Word>,
    /// A here-document or here-string.
    pub(super) document: Option<Word>,
    /// The steps whose output it is fed.
    pub(super) feeders: Range<usize>,
    /// Whether it stands after `&&`.
    pub(super) follows_success: bool,
    /// Whether it only hands its input to a loop or group, as in `while … done < list`.
    pub(super) is_relay: bool,
}

type Outcome = Result<(), String>;

/// `depth` is how many scripts and wrappers lie around this text.
pub(super) fn parse(text: &str, depth: usize) -> Result<Vec<Step>, String> {
    if text.len() > MAX_SHELL_BYTES {
        return Err(format!("the command is longer than {} KiB", MAX_SHELL_BYTES >> 10));
    }
    let options = ParserOptions::default();
    let mut reader = Reader { steps: Vec::new(), depth, feeders: 0..0, follows_success: false, options };
    reader.script(text)?;
    Ok(reader.steps)
}

struct Reader {
    steps: Vec<Step>,
    depth: usize,
    feeders: Range<usize>,
    follows_success: bool,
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

    /// Returns the steps that it added.
    fn subshell(&mut self, read: impl FnOnce(&mut Self) -> Outcome) -> Result<Range<usize>, String> {
        let (start, follows_success) = (self.steps.len(), self.follows_success);
        self.steps.push(Step::Enter);
        read(self)?;
        self.steps.push(Step::Leave);
        self.follows_success = follows_success;
        Ok(start..self.steps.len())
    }

    fn list(&mut self, list: &CompoundList) -> Outcome {
        for item in &list.0 {
            self.follows_success = false;
            self.pipeline(&item.0.first)?;
            for link @ (AndOr::And(next) | AndOr::Or(next)) in &item.0.additional {
                self.follows_success = matches!(link, AndOr::And(_));
                self.pipeline(next)?;
            }
        }
        Ok(())
    }

    fn pipeline(&mut self, pipeline: &Pipeline) -> Outcome {
        if let [only] = pipeline.seq.as_slice() {
            return self.command(only);
        }
        let outer = self.feeders.clone();
        for command in &pipeline.seq {
            self.feeders = self.subshell(|reader| reader.command(command))?;
        }
        self.feeders = outer;
        Ok(())
    }

    fn command(&mut self, command: &Command) -> Outcome {
        let redirects: &Option<RedirectList> = match command {
            Command::Simple(simple) => return self.simple(simple),
            Command::Compound(compound, redirects) => return self.redirected(compound, redirects.as_ref()),
            Command::Function(function) => self.function(function).map(|()| &function.body.1)?,
            Command::ExtendedTest(test, redirects) => self.test(&test.expr).map(|()| redirects)?,
        };
        if let Some(redirects) = redirects {
            let mut alone = Simple::default();
            redirects.0.iter().try_for_each(|redirect| self.redirect(redirect, &mut alone))?;
            self.steps.push(Step::Run(alone));
        }
        Ok(())
    }

    fn function(&mut self, function: &FunctionDefinition) -> Outcome {
        let (name, at) = (&function.fname.value, self.steps.len());
        self.steps.push(Step::Define { name: name.clone(), length: 0 });
        let body = self.subshell(|reader| reader.compound(&function.body.0))?;
        if let Some(Step::Define { length, .. }) = self.steps.get_mut(at) {
            *length = body.len();
        }
        let feeds_itself = |step: &Step| match step {
            Step::Run(Simple { feeders, words, .. }) => {
                feeders.start > body.start && words.first().is_some_and(|program| program.text == *name)
            }
            _ => false,
        };
        if self.steps.iter().skip(body.start).any(feeds_itself) {
            return Err("a function pipes into itself, and so may start processes without end".into());
        }
        Ok(())
    }

    /// The input of a loop or group comes before it, though it is written after it.
    fn redirected(&mut self, compound: &CompoundCommand, redirects: Option<&RedirectList>) -> Outcome {
        let mut relay = Simple { is_relay: true, ..Simple::default() };
        redirects.iter().flat_map(|list| &list.0).try_for_each(|each| self.redirect(each, &mut relay))?;
        let (outer, writes) = (self.feeders.clone(), std::mem::take(&mut relay.writes));
        if !relay.feeders.is_empty() || !relay.reads.is_empty() || relay.document.is_some() {
            self.feeders = self.steps.len()..self.steps.len() + 1;
            self.steps.push(Step::Run(relay));
        }
        self.compound(compound)?;
        self.feeders = outer;
        self.steps.extend((!writes.is_empty()).then(|| Step::Run(Simple { writes, ..Simple::default() })));
        Ok(())
    }

    fn compound(&mut self, compound: &CompoundCommand) -> Outcome {
        match compound {
            CompoundCommand::Arithmetic(arithmetic) => self.expansions(&arithmetic.expr.value).map(drop),
            CompoundCommand::ArithmeticForClause(clause) => {
                let mut parts =
                    [&clause.initializer, &clause.condition, &clause.updater].into_iter().flatten();
                parts.try_for_each(|part| self.expansions(&part.value).map(drop))?;
                self.list(&clause.body.list)
            }
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(subshell) => {
                self.subshell(|reader| reader.list(&subshell.list)).map(drop)
            }
            CompoundCommand::ForClause(clause) => {
                let mut head = Simple::default();
                for value in clause.values.iter().flatten() {
                    head.assignments.push((clause.variable_name.clone(), self.word(&value.value)?));
                }
                self.steps.push(Step::Run(head));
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
        let (feeders, follows_success) = (self.feeders.clone(), self.follows_success);
        let mut simple = Simple { feeders, follows_success, ..Simple::default() };
        for item in command.prefix.iter().flat_map(|prefix| &prefix.0) {
            self.item(item, &mut simple)?;
        }
        if let Some(name) = &command.word_or_name {
            simple.words.push(self.word(&name.value)?);
        }
        for item in command.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.item(item, &mut simple)?;
        }
        self.steps.push(Step::Run(simple));
        Ok(())
    }

    fn item(&mut self, item: &Item, simple: &mut Simple) -> Outcome {
        match item {
            Item::AssignmentWord(assignment, written) if simple.words.is_empty() => {
                let (AssignmentName::VariableName(name) | AssignmentName::ArrayElementName(name, _)) =
                    &assignment.name;
                simple.assignments.push((name.clone(), self.word(&written.value)?.assigned()));
            }
            Item::Word(word) | Item::AssignmentWord(_, word) => simple.words.push(self.word(&word.value)?),
            Item::IoRedirect(redirect) => self.redirect(redirect, simple)?,
            Item::ProcessSubstitution(_, subshell) => self.feed(&subshell.list, simple)?,
        }
        Ok(())
    }

    fn feed(&mut self, list: &CompoundList, simple: &mut Simple) -> Outcome {
        let added = self.subshell(|reader| reader.list(list))?;
        let start = if simple.feeders.is_empty() { added.start } else { simple.feeders.start };
        simple.feeders = start..added.end;
        Ok(())
    }

    fn redirect(&mut self, redirect: &IoRedirect, simple: &mut Simple) -> Outcome {
        let (target, is_output) = match redirect {
            IoRedirect::File(_, _, IoFileRedirectTarget::Fd(_)) => return Ok(()),
            IoRedirect::File(_, _, IoFileRedirectTarget::ProcessSubstitution(_, subshell)) => {
                return self.feed(&subshell.list, simple);
            }
            IoRedirect::HereDocument(_, here) => {
                let text = &here.doc.value;
                simple.document =
                    Some(if here.requires_expansion { self.expansions(text)? } else { Word::plain(text) });
                return Ok(());
            }
            IoRedirect::HereString(_, word) => {
                return self.word(&word.value).map(|word| simple.document = Some(word));
            }
            IoRedirect::OutputAndError(word, _) => (word, true),
            IoRedirect::File(
                _,
                kind,
                IoFileRedirectTarget::Filename(word) | IoFileRedirectTarget::Duplicate(word),
            ) => {
                if matches!(kind, IoFileRedirectKind::DuplicateOutput)
                    && word.value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
                {
                    return Ok(());
                }
                (word, !matches!(kind, IoFileRedirectKind::Read | IoFileRedirectKind::DuplicateInput))
            }
        };
        let target = self.word(&target.value)?;
        if target.text != "/dev/null" {
            if is_output { simple.writes.push(target) } else { simple.reads.push(target) }
        }
        Ok(())
    }

    fn word(&mut self, written: &str) -> Result<Word, String> {
        // Most words have nothing to expand, and the parser takes long to say so.
        if written.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./=,".contains(&byte)) {
            return Ok(Word::plain(written));
        }
        let (original, restated) = (written, with_here_string(written));
        let written = restated.as_deref().unwrap_or(written);
        check_expansion_nesting(written)?;
        let mut word = Word::default();
        let pieces = with_stack_for(brackets(written) * STACK_STEPS, || word::parse(written, &self.options))
            .map_err(|error| error.to_string())?;
        self.pieces(&pieces, written, false, &mut word)?;
        Ok(match restated {
            Some(_) => Word { text: original.trim_matches('"').to_owned(), ..word },
            None => word,
        })
    }

    /// Reads text in which only `$` and backquotes are special.
    fn expansions(&mut self, text: &str) -> Result<Word, String> {
        if !text.contains(['$', '`']) {
            return Ok(Word::plain(text));
        }
        check_expansion_nesting(text)?;
        let pieces =
            with_stack_for(brackets(text) * STACK_STEPS, || word::parse_heredoc(text, &self.options))
                .map_err(|error| error.to_string())?;
        let mut word = Word::default();
        self.deeper(|reader| reader.pieces(&pieces, text, true, &mut word)).map(|()| word)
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
            let mut output = |script: &str| {
                self.subshell(|reader| reader.script(script)).map(|steps| Part::Output { steps, is_quoted })
            };
            match piece {
                WordPiece::Text(text) if !is_quoted => word.push_bare(text),
                WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => word.push_quoted(text),
                WordPiece::AnsiCQuotedText(text) => word.push_escaped(text),
                WordPiece::EscapeSequence(escape) => word.push_quoted(escape.get(1..).unwrap_or_default()),
                WordPiece::TildeExpansion(_) => word.push_quoted(source),
                WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.pieces(inner, written, true, word)?;
                }
                WordPiece::CommandSubstitution(script) => word.push_dynamic(source, output(script)?),
                WordPiece::BackquotedCommandSubstitution(script) => {
                    word.push_dynamic(source, output(&script.replace("\\`", "`").replace("\\$", "$"))?);
                }
                WordPiece::ArithmeticExpression(inner) => {
                    self.expansions(&inner.value)?;
                    word.push_dynamic(source, Part::Text("0".into()));
                }
                WordPiece::ParameterExpansion(_) if source.ends_with("@P}") => {
                    return Err("a variable is expanded as a prompt, which can run anything".into());
                }
                WordPiece::ParameterExpansion(_) => {
                    self.expansions(source.get(1..).unwrap_or_default())?;
                    word.push_dynamic(source, Part::of_parameter(source, is_quoted));
                }
            }
        }
        Ok(())
    }
}

/// `"$(cat <<'EOF' … EOF)"` is how agents pass a commit message. The parser of words knows no here-documents, and
/// would stumble on a bracket or quote in that prose, so it is given the same text as a quoted here-string.
fn with_here_string(word: &str) -> Option<String> {
    let (before, rest) =
        word.split_once("$(cat <<").filter(|(before, _)| !before.contains(['\'', '\\', '$', '`']))?;
    let (opening, rest) = rest.split_once('\n')?;
    let tag = opening.trim().trim_matches(['\'', '"']);
    let (body, after) =
        format!("\n{rest}").split_once(&format!("\n{tag}\n")).map(|(a, b)| (a.to_owned(), b.to_owned()))?;
    let is_literal = tag != opening.trim() || !body.contains(['$', '`', '\\']);
    let is_plain_tag =
        !tag.is_empty() && tag.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    // As an escape, a bracket does not count towards the depth of nesting either.
    let escape =
        |c: char| if "'\\()$`\"".contains(c) { format!("\\x{:02x}", c as u32) } else { c.to_string() };
    let text: String = body.chars().skip(1).map(escape).collect();
    (is_literal && is_plain_tag).then(|| format!("{before}$(cat <<<$'{text}'\n{after}"))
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

pub(super) fn check_nesting(steps: impl Iterator<Item = isize>) -> Outcome {
    let mut depth = 0_usize;
    for step in steps {
        depth = depth.saturating_add_signed(step);
        if depth > MAX_NESTING {
            return Err(format!("the command nests deeper than {MAX_NESTING} levels"));
        }
    }
    Ok(())
}
