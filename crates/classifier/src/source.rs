//! Finds a model's files, in a folder or on the hub.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::Error;
use crate::hub::Repository;

pub enum Source {
    Folder(PathBuf),
    Hub(Repository),
}

impl Source {
    pub fn find(model: &str) -> Result<Self, Error> {
        if Path::new(model).is_dir() {
            return Ok(Self::Folder(model.into()));
        }
        Repository::open(model, &|name| std::env::var(name).ok()).map(Self::Hub)
    }

    pub fn get(&self, file: &str) -> Result<Option<PathBuf>, Error> {
        match self {
            Self::Folder(folder) => Ok(Some(folder.join(file)).filter(|path| path.is_file())),
            Self::Hub(repository) => repository.get(file),
        }
    }

    pub fn require(&self, file: &'static str) -> Result<PathBuf, Error> {
        self.get(file)?.ok_or_else(|| self.missing(file))
    }

    pub fn missing(&self, file: &'static str) -> Error {
        let place = match self {
            Self::Folder(folder) => format!("the folder {}", folder.display()),
            Self::Hub(repository) => repository.describe(),
        };
        Error::MissingFile { place, file }
    }
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    let bytes = std::fs::read(path).map_err(|error| Error::file(path, error))?;
    serde_json::from_slice(&bytes).map_err(|error| Error::file(path, error))
}
