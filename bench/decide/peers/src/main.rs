//! The peers' side of `bench/decide/run.py`. Each is given only the rules of the call's own tool, which is its
//! fastest arrangement.

#[path = "../../../../crates/toolbooth/benches/decide/timing.rs"]
mod timing;

use std::collections::HashMap;

use cedar_policy::{Authorizer, Context, Decision, Entities, EntityUid, PolicySet, Request};
use regorus::languages::rego::compiler::Compiler;
use regorus::rvm::vm::RegoVM;

use timing::{Outcome, report};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ENTRY: &str = "data.guard.allow";

#[derive(serde::Deserialize)]
struct Call<'a> {
    tool: &'a str,
    principal: serde_json::Value,
    arguments: serde_json::Value,
}

fn main() -> Outcome<()> {
    if std::env::args().nth(1).as_deref() == Some("cedar") { cedar() } else { regorus() }
}

fn cedar() -> Outcome<()> {
    let (authorizer, entities) = (Authorizer::new(), Entities::empty());
    let thing: EntityUid = r#"Thing::"any""#.parse()?;
    report(
        |policy| by_tool(policy, |rules| Ok(rules.parse::<PolicySet>()?)),
        |slices, call| {
            let Call { tool, principal, arguments } = serde_json::from_str(call)?;
            let members = [("who".to_owned(), principal), ("arguments".to_owned(), arguments)];
            let context = Context::from_json_value(members.into_iter().collect(), None)?;
            let request = Request::new(thing.clone(), thing.clone(), thing.clone(), context, None)?;
            let response = authorizer.is_authorized(&request, slices.get(tool).ok_or("no tool")?, &entities);
            Ok(response.decision() == Decision::Allow)
        },
    )
}

fn regorus() -> Outcome<()> {
    let compile = |rules: &str| {
        let mut engine = regorus::Engine::new();
        engine.add_policy("guard.rego".into(), rules.into())?;
        let mut machine = RegoVM::new();
        machine.load_program(Compiler::compile_from_policy(
            &engine.compile_with_entrypoint(&ENTRY.into())?,
            &[ENTRY],
        )?);
        Ok(machine)
    };
    let tool_key = regorus::Value::from("tool");
    report(
        |policy| by_tool(policy, compile),
        |machines, call| {
            let input = regorus::Value::from_json_str(call)?;
            let machine = machines.get_mut(&**input[&tool_key].as_string()?).ok_or("no tool")?;
            machine.set_input(input);
            Ok(machine.execute()? == regorus::Value::Bool(true))
        },
    )
}

/// `policy` is a JSON object with the text of each tool's rules.
fn by_tool<T>(policy: &str, load: impl Fn(&str) -> Outcome<T>) -> Outcome<HashMap<String, T>> {
    let texts: HashMap<String, String> = serde_json::from_str(policy)?;
    texts.into_iter().map(|(tool, rules)| Ok((tool, load(&rules)?))).collect()
}
