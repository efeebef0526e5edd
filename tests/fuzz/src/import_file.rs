//! A CSV, an export or a pool's export. A dry run must agree with the import, and what was imported
//! must export and import back the same, in both formats.

use std::ops::ControlFlow::Continue;

use tallymark::{Entry, ErrorKind, InMemory, Store, backend::Backend};
use tallymark_transfer::{
    ExportFormat, ImportOptions, ImportReport, Source, export, import, import_pool,
};

pub fn check(input: &[u8]) {
    let Ok(mut source) = Source::from_reader("input", input) else { return };
    if source.is_pool() {
        return check_pool(&source);
    }
    let store = InMemory::new().open().unwrap();
    for without_holds in [false, true, false] {
        let before = entries(&store);
        let planned = run(&mut source, &store, true, without_holds);
        assert_eq!(entries(&store), before);
        assert_eq!(run(&mut source, &store, false, without_holds), planned);
        assert!(planned.is_ok() || entries(&store) == before);
    }
    for format in [ExportFormat::Json, ExportFormat::Csv] {
        let (mut file, copy) = (Vec::new(), InMemory::new().open().unwrap());
        export(&store, format, &mut file, |_| {}).unwrap();
        run(&mut Source::from_reader("export", &file[..]).unwrap(), &copy, false, false).unwrap();
        assert_eq!(entries(&copy), entries(&store), "{}", file.escape_ascii());
    }
}

fn check_pool(source: &Source<'_>) {
    let store = InMemory::new().open().unwrap();
    let run = |dry_run| import_pool(source, &store, dry_run, |_| {}).ok();
    let planned = run(true);
    assert_eq!(run(false), planned);
    assert_eq!(run(false).map(|report| report.added), planned.map(|_| 0));
}

fn run(
    source: &mut Source<'_>,
    store: &Store,
    dry_run: bool,
    without_holds: bool,
) -> Result<ImportReport, ErrorKind> {
    let mut options = ImportOptions::default();
    (options.dry_run, options.without_holds) = (dry_run, without_holds);
    import(source, store, &options, |_| {}).map_err(|error| error.kind())
}

fn entries(store: &Store) -> Vec<Entry> {
    let mut entries = Vec::new();
    let listed = Backend::snapshot(store, &mut |entry| {
        entries.push(match entry {
            // An export of version 1 leaves these out.
            Entry::HoldWithDetails(mut it) => {
                (it.details.created, it.details.ended) = (None, None);
                Entry::hold(it.key, it.hold, it.items, it.details)
            }
            other => other,
        });
        Continue(())
    });
    listed.map(|_| entries).unwrap()
}
