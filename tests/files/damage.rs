//! Binary files read back as they were written, and a damaged one is an error that names it.

use libtest_mimic::Trial;
use segfuse::arrow::array::RecordBatch;
use segfuse::arrow::ipc::CompressionType;
use segfuse::arrow::ipc::writer::{FileWriter, IpcWriteOptions};
use segfuse::output::OutputFile;
use segfuse::{ErrorKind, Session};

use super::Scratch;
use crate::support::{printed, trial};

const FILES: [&str; 5] = ["t.parquet", "t.arrow", "t.arrows", "zstd.feather", "lz4.feather"];

pub fn trials() -> Vec<Trial> {
    let tests =
        [("reads_back", reads_back as fn(&str)), ("cut_short", cut_short), ("with_a_wrong_byte", with_a_wrong_byte)];
    let on_each_file =
        |(name, test): (&str, fn(&str))| FILES.map(|file| trial(&format!("files::{name}::{file}"), move || test(file)));
    tests.into_iter().flat_map(on_each_file).collect()
}

fn sample() -> RecordBatch {
    let sql = "VALUES (1, 'oak', [1e0, NULL], true), (NULL, '', [], NULL), (3, NULL, NULL, false)";
    Session::new().execute(sql).unwrap().into_batches().remove(0)
}

fn bytes_of(name: &str) -> Vec<u8> {
    let batch = sample();
    let compression = match name {
        "zstd.feather" => CompressionType::ZSTD,
        "lz4.feather" => CompressionType::LZ4_FRAME,
        _ => {
            let file = Scratch::new(name, "");
            OutputFile::create(&file).unwrap().write(&batch.schema(), &[batch]).unwrap();
            return std::fs::read(file).unwrap();
        }
    };
    let options = IpcWriteOptions::default().try_with_compression(Some(compression)).unwrap();
    let mut writer = FileWriter::try_new_with_options(vec![], &batch.schema(), options).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// The number of rows that were read, or none if the file was refused as it should be.
fn read(name: &str, bytes: &[u8]) -> Option<usize> {
    let file = Scratch::new(name, bytes);
    let chunks = file.open().and_then(|source| {
        let columns: Vec<_> = (0..source.schema().fields().len()).collect();
        let parts = source.parts(&columns, &[]).into_iter();
        parts.map(|part| source.read_part(&part, &columns, &Default::default())).collect::<Result<Vec<_>, _>>()
    });
    let chunks = chunks
        .inspect_err(|error| assert!(error.kind() == ErrorKind::Io && error.message().contains(name), "{error}"))
        .ok()?
        .concat();
    for chunk in &chunks {
        assert!(
            chunk.columns.iter().all(|column| column.len() == chunk.rows && column.to_data().validate_full().is_ok())
        );
    }
    Some(chunks.iter().map(|chunk| chunk.rows).sum())
}

fn reads_back(name: &str) {
    assert_eq!(Scratch::new(name, bytes_of(name)).all().unwrap(), printed(&[sample()]));
}

/// A stream may end between any two messages.
fn cut_short(name: &str) {
    let bytes = bytes_of(name);
    let accepted: Vec<_> = (0..bytes.len()).filter_map(|length| read(name, &bytes[..length])).collect();
    assert_eq!(accepted, if name.ends_with("arrows") { &[0, 3][..] } else { &[] });
}

/// These formats have no checksum, so a changed value goes unnoticed; what is read must still be sound Arrow.
fn with_a_wrong_byte(name: &str) {
    let bytes = bytes_of(name);
    let refused = (0..bytes.len()).filter(|at| {
        let mut bytes = bytes.clone();
        bytes[*at] ^= 0x55;
        read(name, &bytes).is_none()
    });
    assert!(refused.count() > 100);
}
