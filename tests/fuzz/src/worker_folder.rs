//! A file's name, then the content of the other files in a worker folder: the Sid offset, a host's
//! claim, and idworker's index and properties. Whatever they say, a worker id can still be had.

use std::fs;

use tallymark::{Layout, WindowRequest, WorkerFolder};
use tallymark_file::{IdworkerFolder, WorkerFiles};
use tallymark_http::choose_server;
use tallymark_pool::PoolSnapshot;
use tallymark_std::Warner;

use crate::support::{NOW, lines, pool, record};

const NOTE: &str = "tallymark-claims-1/t42-w10-s11-1ms-1387886498127.7.0.00000000";

pub fn check(input: &[u8]) {
    let (scratch, text) = (tempfile::tempdir().unwrap(), String::from_utf8_lossy(input));
    let (root, name) = (scratch.path(), lines::<2>(&text)[0].replace('/', "_"));
    let content = record(input.splitn(2, |&byte| byte == b'\n').nth(1).unwrap_or_default());
    for path in ["tallymark/sid-offset", NOTE, "workerid.index", "idworker-client.properties"] {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap())
            .and_then(|()| fs::write(path, &content))
            .unwrap();
    }
    // Not every name can be a file's.
    let _ = fs::File::create_new(root.join(&name));
    let _ = fs::File::create_new(root.join("tallymark").join(&name));

    let folder = WorkerFolder::new(Some(root), Some(root), Layout::IDWORKER).unwrap();
    folder.list().and(folder.reported_workers()).and(folder.other_layouts()).unwrap();
    if let Ok(offset) = folder.sid_offset() {
        folder.admit_sids(offset).unwrap();
    }
    // It does not connect.
    let _ = choose_server(None, None, &folder);
    let original = IdworkerFolder::read(root).unwrap();
    let original = PoolSnapshot::of_hosts(original.owners, original.last_allocated).unwrap();
    let imported = pool::with_fields([].into()).import(&original, false, false).unwrap();
    assert_eq!(imported.added as usize, original.workers.len());

    let request = WindowRequest::new(Layout::IDWORKER, NOW, 2000);
    let mut files = WorkerFiles::new(folder, Warner::new(|_| ()));
    let _ = files.acquire_fixed(7, &request);
    assert!(files.acquire_stored(&request).and(files.acquire_random(&request)).unwrap().is_some());
}
