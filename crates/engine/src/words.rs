//! The fixed words of policies and events, which match in any letter case.

/// Defines an enum of fixed words, with its text, its serde forms and its JSON Schema.
macro_rules! words {
    ($(#[$meta:meta])* $visibility:vis $name:ident { $($(#[$note:meta])* $variant:ident = $text:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility enum $name {
            $($(#[$note])* #[doc = concat!("`", $text, "`")] $variant),+
        }

        impl $name {
            /// The word as files and verdicts spell it.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text),+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                [$(Self::$variant),+]
                    .into_iter()
                    .find(|known| known.as_str().eq_ignore_ascii_case(word.trim()))
                    .ok_or_else(|| format!("unknown word `{word}`, expected one of `{}`", [$($text),+].join("`, `")))
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                $crate::words::schema(&[$($text),+])
            }
        }
    };
}

words! {
    /// How much is at stake in a session.
    #[derive(Default)]
    pub RiskLevel { #[default] Low = "low", Medium = "medium", High = "high", Critical = "critical" }
}

words! {
    /// How closely data is held. A clearance is a set of these: none implies another.
    #[derive(Default)]
    pub Level { #[default] Public = "public", Pii = "pii", Phi = "phi", Sensitive = "sensitive" }
}

words! {
    /// What a failed business rule leads to.
    #[derive(Default)]
    pub Severity { Warning = "warning", #[default] Blocker = "blocker", Critical = "critical" }
}

/// The words for an editor to offer, and a pattern that takes them in any case.
pub(crate) fn schema(words: &[&str]) -> schemars::Schema {
    let any_case = |word: &&str| -> String {
        word.chars().map(|c| format!("[{}{c}]", c.to_ascii_uppercase())).collect()
    };
    let pattern = format!("^({})$", words.iter().map(any_case).collect::<Vec<_>>().join("|"));
    schemars::json_schema!({ "type": "string", "anyOf": [{ "enum": words }, { "pattern": pattern }] })
}
