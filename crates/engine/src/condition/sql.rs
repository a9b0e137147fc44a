//! What an SQL text does: whether it only reads, and which tables it names.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use sqlparser::ast::{Expr, ObjectName, Query, SetExpr, Statement, TableFactor, Visit, Visitor};
use sqlparser::dialect::{
    Dialect, GenericDialect, MsSqlDialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect,
};
use sqlparser::parser::Parser;

const MAX_SQL_BYTES: usize = 1 << 20;

/// Built-in functions that change something or reach outside the database, by the start of their names.
const ACTING_FUNCTIONS: &str = "dblink get_lock lo_ load_extension load_file nextval openquery openrowset \
    pg_advisory pg_cancel pg_create pg_drop pg_file pg_logical pg_ls_ pg_notify pg_promote pg_read_ pg_reload \
    pg_rotate pg_stat_reset pg_switch pg_terminate query_to_xml readfile set_config setval sys_e writefile xp_";

pub(super) struct Summary {
    pub(super) read_only: bool,
    /// In lower case. A qualified name is listed both whole and bare, so that neither an allow list nor a
    /// deny list can be passed by qualifying it.
    pub(super) tables: BTreeSet<String>,
}

/// Databases disagree on quotes and comments, so a statement can hide from one inside another's string. The
/// text is read as each would read it, and the worst reading counts.
pub(super) fn summarize(text: &str) -> Result<Summary, String> {
    if text.len() > MAX_SQL_BYTES {
        return Err(format!("the SQL is longer than {} MiB", MAX_SQL_BYTES >> 20));
    }
    if text.contains("/*!") || text.contains("/*M!") {
        return Err("the SQL holds a comment that MySQL would run".into());
    }
    let dialects: [&dyn Dialect; 5] =
        [&PostgreSqlDialect {}, &MySqlDialect {}, &SQLiteDialect {}, &MsSqlDialect {}, &GenericDialect];
    let mut summary = Summary { read_only: true, tables: BTreeSet::new() };
    let mut outcome = Err(String::new());
    super::with_stack_for(text.len() / 4, || {
        for dialect in dialects {
            match Parser::parse_sql(dialect, text) {
                Ok(statements) if statements.is_empty() => {
                    return outcome = Err("there is no statement".into());
                }
                Ok(statements) => {
                    let _ = statements.visit(&mut Reader { summary: &mut summary, scopes: Vec::new() });
                    outcome = Ok(());
                }
                // A dialect that stumbles only after a first statement may have run that much, and more.
                Err(error) if ends_a_statement_early(dialect, text) => {
                    return outcome = Err(error.to_string());
                }
                Err(error) => {
                    outcome = std::mem::replace(&mut outcome, Ok(())).map_err(|_| error.to_string())
                }
            }
        }
    });
    outcome.map(|()| summary)
}

/// Whether this dialect sees more statements in the text than the most lenient one does.
fn ends_a_statement_early(dialect: &dyn Dialect, text: &str) -> bool {
    use sqlparser::tokenizer::{Token, Tokenizer};
    let semicolons = |dialect| {
        let mut tokens = Vec::new();
        // The tokens before an error still count.
        let _ = Tokenizer::new(dialect, text).tokenize_with_location_into_buf(&mut tokens);
        tokens.iter().filter(|token| token.token == Token::SemiColon).count()
    };
    let others: [&dyn Dialect; 2] = [&PostgreSqlDialect {}, &MySqlDialect {}];
    text.contains(';') && others.into_iter().any(|other| semicolons(dialect) > semicolons(other))
}

struct Reader<'a> {
    summary: &'a mut Summary,
    scopes: Vec<Scope>,
}

/// The common table expressions of one query.
struct Scope {
    /// Those whose definitions have not been read yet, last first. Until then the name means a real table.
    pending: Vec<String>,
    defined: Vec<String>,
}

impl Reader<'_> {
    fn table(&mut self, name: &ObjectName) {
        let parts = lower_case(name);
        let whole = parts.join(".");
        if !self.scopes.iter().any(|scope| scope.defined.contains(&whole)) {
            self.summary.tables.extend(parts.last().cloned().into_iter().chain([whole]));
        }
    }

    fn function(&mut self, name: &ObjectName) {
        let name = lower_case(name).pop().unwrap_or_default();
        self.summary.read_only &= !ACTING_FUNCTIONS.split_whitespace().any(|start| name.starts_with(start));
    }

    /// `SELECT … INTO` writes, and the visitor does not report the table of `TABLE name`.
    fn body(&mut self, body: &SetExpr) {
        match body {
            SetExpr::Select(select) => self.summary.read_only &= select.into.is_none(),
            SetExpr::SetOperation { left, right, .. } => {
                [left, right].into_iter().for_each(|side| self.body(side))
            }
            SetExpr::Table(table) => {
                self.summary.tables.extend(table.table_name.iter().map(|name| name.value.to_lowercase()))
            }
            _ => {}
        }
    }
}

impl Visitor for Reader<'_> {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<()> {
        self.summary.read_only &= matches!(
            statement,
            Statement::Query(_)
                | Statement::Explain { .. }
                | Statement::ExplainTable { .. }
                | Statement::ShowTables { .. }
                | Statement::ShowColumns { .. }
                | Statement::ShowDatabases { .. }
                | Statement::ShowSchemas { .. }
                | Statement::ShowCreate { .. }
        );
        match statement {
            Statement::Drop { names, .. } => names.iter().for_each(|name| self.table(name)),
            Statement::Copy { source: sqlparser::ast::CopySource::Table { table_name, .. }, .. } => {
                self.table(table_name)
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        self.summary.read_only &= query.locks.is_empty();
        self.body(&query.body);
        // A quoted name may differ by case alone from the table that the query goes on to read.
        let name = |cte: &sqlparser::ast::Cte| match &cte.alias.name {
            name if name.quote_style.is_none() && name.value == name.value.to_lowercase() => {
                name.value.clone()
            }
            _ => String::new(),
        };
        let pending = query.with.iter().flat_map(|with| &with.cte_tables).map(name).rev().collect();
        self.scopes.push(Scope { pending, defined: Vec::new() });
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.scopes.pop();
        if let Some(outer) = self.scopes.last_mut() {
            outer.defined.extend(outer.pending.pop());
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<()> {
        self.table(name);
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, args: Some(_), .. } | TableFactor::Function { name, .. } = factor {
            self.function(name);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<()> {
        if let Expr::Function(function) = expression {
            self.function(&function.name);
        }
        ControlFlow::Continue(())
    }
}

fn lower_case(name: &ObjectName) -> Vec<String> {
    name.0
        .iter()
        .map(|part| {
            part.as_ident().map_or_else(|| part.to_string(), |ident| ident.value.clone()).to_lowercase()
        })
        .collect()
}
