//! Where the policy, the store and this program lie, for a process that starts in another folder.

use std::path::{Path, PathBuf, absolute};

use anyhow::Result;

use crate::options::Options;
use crate::output;

/// The files and folders that an agent must not change.
pub(super) fn guarded(options: &Options) -> Vec<PathBuf> {
    let usual = dirs::data_local_dir().map(|data| data.join("toolbooth"));
    let files = [Some(options.policy_path()), store_file(options), options.keys.as_deref(), usual.as_deref()];
    files
        .into_iter()
        .flatten()
        .filter_map(|path| absolute(path).ok())
        .chain(std::env::current_exe().ok())
        .collect()
}

/// The options that name them.
pub(super) fn as_options(options: &Options) -> Result<Vec<(&'static str, PathBuf)>> {
    let mut all = vec![("--policy", absolute(options.policy_path())?)];
    match (store_file(options), &options.store) {
        (Some(file), _) => all.push(("--store", absolute(file)?)),
        (None, Some(_)) => output::warn(
            "a store's URL may hold a password, so it stays out of the settings: set TOOLBOOTH_STORE where the agent starts",
        ),
        (None, None) => {}
    }
    all.extend(options.keys.as_ref().map(absolute).transpose()?.map(|keys| ("--keys", keys)));
    all.extend(options.shadow().map(std::path::absolute).transpose()?.map(|shadow| ("--shadow", shadow)));
    Ok(all)
}

/// This program. Its place on the `PATH` outlasts an upgrade, where the file that is linked there may not.
pub(crate) fn program() -> Result<PathBuf> {
    let real = std::env::current_exe()?;
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let mut links = std::env::split_paths(&folders).map(|folder| folder.join("toolbooth"));
    Ok(links
        .find(|link| link.is_absolute() && link.canonicalize().is_ok_and(|target| target == real))
        .unwrap_or(real))
}

fn store_file(options: &Options) -> Option<&Path> {
    let location = Path::new(options.store.as_ref()?);
    match location.to_str().and_then(|url| url.split_once("://")) {
        Some((scheme, path)) => (scheme == "sqlite").then_some(Path::new(path)),
        None => Some(location),
    }
}
