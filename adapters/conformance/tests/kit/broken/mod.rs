//! Each group of checks can fail. Every fixture here has one flaw, and passes without it.

mod clocks;
mod leases;
mod pools;
mod sources;
mod stores;

/// Declares a test that the check fails with this message on the flaw, and passes on flaw 0, which is none.
macro_rules! finds {
    ($fixture:ident: $($name:ident: $flaw:expr, $check:path, $message:literal;)*) => {$(
        #[test]
        fn $name() {
            $check(&$fixture::<0>::default());
            let panic = std::panic::catch_unwind(|| $check(&$fixture::<{ $flaw }>::default()));
            let panic = panic.expect_err("the check passed");
            let message = panic.downcast_ref::<String>().expect("a formatted message");
            assert!(message.contains($message), "{message}");
        }
    )*};
}

use finds;
