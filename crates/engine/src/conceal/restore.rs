//! Taking the masks off an argument that a reviewer edited without seeing what they hide.

use std::collections::HashMap;

use serde_json::{Value, json};
use toolbooth_detect::words;

use super::{CLOSE, Concealer, OPEN, Source};
use crate::content::walk::{self, Edit, LeafKind};

/// An edit that would write a mask into a call, or uncover what it hides.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("a mask was changed, moved from elsewhere or joined to a word; keep each whole or delete it whole")]
pub struct BrokenMask;

/// What each mask of one argument hides, and whether that is a number or truth value.
type Hidden = HashMap<String, (String, bool)>;

impl Concealer {
    /// The argument `name`, which was `original`, as a reviewer `edited` its masked form.
    ///
    /// # Errors
    /// Unless each mask is whole and stood in this argument.
    pub fn restore(
        &self,
        tool: &str,
        name: &str,
        original: &Value,
        edited: &Value,
    ) -> Result<Value, BrokenMask> {
        let (mut hidden, mut is_ambiguous) = (Hidden::new(), false);
        let shown =
            self.masked(Source::Arguments(tool), &json!({ name: original }), &mut |mask, text, kind| {
                let value = (text.to_owned(), matches!(kind, LeafKind::Number | LeafKind::Truth));
                is_ambiguous |=
                    hidden.insert(mask.to_owned(), value.clone()).is_some_and(|other| other != value);
            });
        let shown = shown.to_string();
        let mut is_broken = false;
        let edited = with_bare_values(edited, &hidden);
        let restored = walk::rewrite(&edited, &mut |leaf| {
            let edits = unmask(leaf.text, &hidden, &shown);
            is_broken |= edits.as_ref().is_none_or(|edits| is_ambiguous && !edits.is_empty());
            edits.unwrap_or_default()
        });
        if is_broken { Err(BrokenMask) } else { Ok(restored.unwrap_or(edited)) }
    }
}

/// Puts back the numbers and truth values, which their masks turned into texts.
fn with_bare_values(edited: &Value, hidden: &Hidden) -> Value {
    match edited {
        Value::String(text) => match hidden.get(text) {
            Some((bare, true)) => bare.parse().unwrap_or_default(),
            _ => edited.clone(),
        },
        Value::Array(items) => items.iter().map(|item| with_bare_values(item, hidden)).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| (key.clone(), with_bare_values(member, hidden))).collect()
        }
        _ => edited.clone(),
    }
}

fn unmask(text: &str, hidden: &Hidden, shown: &str) -> Option<Vec<Edit>> {
    // Joined to a word, a value would no longer be found, and so would show.
    let joins = |c: char| c.is_alphanumeric() && !words::is_unspaced(c) || matches!(c, '\\' | OPEN | CLOSE);
    let has_bare_label = |mask: &String| {
        let label = mask.trim_matches([OPEN, CLOSE]);
        text.matches(label).count() > text.matches(mask.as_str()).count()
            && shown.matches(label).count() == shown.matches(mask.as_str()).count()
    };
    if hidden.keys().any(has_bare_label) {
        return None;
    }
    let mut brackets = text.char_indices().filter(|(_, c)| matches!(*c, OPEN | CLOSE));
    let mut edits = Vec::new();
    while let Some((start, _)) = brackets.next() {
        let end = brackets.next()?.0 + CLOSE.len_utf8();
        let value = match text.get(start..end)? {
            "⟦U+27E6⟧" => OPEN.to_string(),
            "⟦U+27E7⟧" => CLOSE.to_string(),
            _ if text.get(..start)?.ends_with(joins) || text.get(end..)?.starts_with(joins) => return None,
            mask => hidden.get(mask).filter(|(_, is_bare)| !is_bare)?.0.clone(),
        };
        edits.push((start..end, value));
    }
    Some(edits)
}
