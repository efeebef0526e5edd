//! Each module's `check` feeds any bytes to one parser or stored format, and panics if the product
//! panics or breaks a promise. `seeds/` has inputs to start from, parted by lines of `---`.
//!
//! A checksum would stop nearly every input, so those that ask for it are given a right one.

#![expect(missing_docs, reason = "each module documents its one function")]

pub mod backup_file;
pub mod cli_text;
pub mod device_message;
pub mod enrolment;
pub mod flash_image;
pub mod http_reply;
pub mod http_request;
pub mod id_text;
pub mod import_file;
pub mod intel_hex;
pub mod pool_fields;
pub mod record_file;
pub mod redis_keys;
pub mod redis_reply;
pub mod rtc_registers;
pub mod settings;
pub mod sqlite_file;
pub mod sqlite_rows;
pub mod urls;
pub mod worker_file;
pub mod worker_folder;

mod support;
#[cfg(test)]
mod without_libfuzzer;
