//! Reads tensors from a safetensors file, one at a time, so that the file is never in memory beside them.
//!
//! Every shape is checked here. That is what keeps the arithmetic in the other modules from panicking.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use ndarray::Array1;
use safetensors::Dtype;
use safetensors::tensor::Metadata;

use crate::Error;
use crate::layers::Matrix;

const MAX_HEADER_BYTES: u64 = 16 << 20;

pub struct Weights {
    path: PathBuf,
    file: File,
    header: Metadata,
    data_start: u64,
}

impl Weights {
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::read_header(path).map_err(|error| Error::file(path, error))
    }

    pub fn has(&self, name: &str) -> bool {
        self.header.info(name).is_some()
    }

    pub fn vector(&self, name: &str, length: usize) -> Result<Array1<f32>, Error> {
        Ok(self.read(name, Some(length), &[])?.into())
    }

    /// A tensor of `rows` rows, or of any number. `columns` gives its other axes, which are made into one.
    pub fn matrix(&self, name: &str, rows: Option<usize>, columns: &[usize]) -> Result<Matrix, Error> {
        let values = self.read(name, rows, columns)?;
        let width: usize = columns.iter().product();
        Matrix::from_shape_vec((values.len() / width, width), values).map_err(|error| self.error(error))
    }

    fn read_header(path: &Path) -> io::Result<Self> {
        let damaged = || io::Error::other("it is cut short, or is not a safetensors file");
        let mut file = File::open(path)?;
        let mut length = [0; 8];
        file.read_exact(&mut length).map_err(|_| damaged())?;
        let length = u64::from_le_bytes(length);
        if length > MAX_HEADER_BYTES {
            return Err(damaged());
        }
        let header: Metadata = serde_json::from_reader(io::BufReader::new((&file).take(length)))?;
        let data_start = 8 + length;
        if file.metadata()?.len().checked_sub(data_start) != Some(header.data_len() as u64) {
            return Err(damaged());
        }
        Ok(Self { path: path.to_owned(), file, header, data_start })
    }

    fn read(&self, name: &str, rows: Option<usize>, columns: &[usize]) -> Result<Vec<f32>, Error> {
        let info = self.header.info(name).ok_or_else(|| self.error(format!("it has no tensor {name}")))?;
        let fits =
            |(first, rest): (&usize, &[usize])| rows.is_none_or(|rows| rows == *first) && rest == columns;
        if info.shape.contains(&0) || !info.shape.split_first().is_some_and(fits) {
            return Err(
                self.error(format!("{name} has the shape {:?}, which does not fit config.json", info.shape))
            );
        }
        let (start, end) = info.data_offsets;
        let mut bytes = vec![0; end - start];
        let mut file = &self.file;
        file.seek(SeekFrom::Start(self.data_start + start as u64))
            .and_then(|_| file.read_exact(&mut bytes))
            .map_err(|error| self.error(error))?;
        let halves = bytes.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair));
        match info.dtype {
            Dtype::F32 => Ok(bytes.as_chunks().0.iter().map(|four| f32::from_le_bytes(*four)).collect()),
            Dtype::BF16 => Ok(halves.map(|half| f32::from_bits(u32::from(half) << 16)).collect()),
            Dtype::F16 => Ok(halves.map(widen).collect()),
            other => Err(Error::Unsupported(format!("{name} holds {other:?}, not F32, F16 or BF16"))),
        }
    }

    fn error(&self, reason: impl std::fmt::Display) -> Error {
        Error::file(&self.path, reason)
    }
}

/// Converts a half-precision float, except that an infinity becomes NaN.
fn widen(half: u16) -> f32 {
    const EXPONENT: u16 = 0x7c00;
    /// Two to the power of the difference between the formats' exponent biases.
    const REBIAS: f32 = (1u128 << (127 - 15)) as f32;
    if half & EXPONENT == EXPONENT {
        return f32::NAN;
    }
    f32::from_bits(u32::from(half & 0x8000) << 16 | u32::from(half & 0x7fff) << 13) * REBIAS
}
