//! The options that every command takes, and opening what they name.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::{OsStringValueParser, TypedValueParser};
use toolbooth::{Policy, Store};

use crate::output::Usage;

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Options {
    /// The policy file [default: toolbooth.yaml]
    #[arg(long, global = true, env = "TOOLBOOTH_POLICY", value_name = "FILE")]
    pub(crate) policy: Option<PathBuf>,
    /// A SQLite file or a postgres:// URL [default: toolbooth/toolbooth.db in your data folder]
    #[arg(long, global = true, env = "TOOLBOOTH_STORE", hide_env_values = true, value_name = "PATH|URL")]
    pub(crate) store: Option<PathBuf>,
    /// The folder of the store's key and signed head [default: a SQLite store's own, else your data folder]
    #[arg(long, global = true, env = "TOOLBOOTH_KEYS", value_name = "FOLDER")]
    pub(crate) keys: Option<PathBuf>,
    /// A policy to run beside it, whose differences are only recorded; see `audit shadow`. Empty: none
    #[arg(long, global = true, env = "TOOLBOOTH_SHADOW", value_name = "FILE")]
    #[arg(value_parser = OsStringValueParser::new().map(PathBuf::from))]
    shadow: Option<PathBuf>,
    /// Print JSON Lines
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

impl Options {
    pub(crate) fn policy_path(&self) -> &Path {
        self.policy.as_deref().unwrap_or(Path::new("toolbooth.yaml"))
    }

    pub(crate) fn shadow(&self) -> Option<&Path> {
        self.shadow.as_deref().filter(|path| !path.as_os_str().is_empty())
    }

    pub(crate) fn load_policy(&self) -> Result<Policy> {
        Ok(crate::workbench::with_shadow(toolbooth::load_policy(self.policy_path())?, self.shadow()))
    }

    /// Another store, whose keys lie where this one's do.
    pub(crate) fn open_store_at(&self, location: &str) -> Result<Store> {
        Ok(Store::open(location, self.keys.as_deref())?)
    }

    pub(crate) fn open_store(&self) -> Result<Store> {
        let (path, keys) = (self.store.as_deref(), self.keys.as_deref());
        Ok(match path.filter(|path| path.to_str().is_none()) {
            Some(path) => keys.map_or_else(|| Store::at(path), |keys| Store::with_keys_in(path, keys)),
            None => Store::open(path.and_then(Path::to_str), keys)?,
        })
    }
}

/// A text file, or standard input for none or `-`.
pub(crate) fn open_input(path: Option<&Path>) -> Result<impl Read + use<>> {
    let bytes: Box<dyn Read> = match path.filter(|path| *path != Path::new("-")) {
        Some(path) if path.is_dir() => {
            return Err(Usage(format!("{} is a folder, not a file", path.display())).into());
        }
        Some(path) => Box::new(
            std::fs::File::open(path)
                .map_err(|cause| Usage(format!("cannot read {}: {cause}", path.display())))?,
        ),
        None => Box::new(std::io::stdin()),
    };
    Ok(toolbooth::text_reader(bytes))
}
