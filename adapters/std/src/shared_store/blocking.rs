use std::sync::Arc;

use tallymark_core::{HoldStore, Transaction};

use super::{
    SharedKeyed,
    calls::{names::*, *},
};
use crate::{Answer, Store, TransactionAnswer};

macro_rules! call {
    ($twin:ident::$name:ident$(<$life:lifetime>)?($($argument:ident: $type:ty),*) -> $gives:ty,
     $request:expr, $finish:ident, $read:expr) => {
        #[doc = concat!("As [`", stringify!($name), "`](tallymark_core::", stringify!($twin), "::", stringify!($name), ").")]
        fn $name$(<$life>)?(&self, $($argument: $type),*) -> Done<$gives> {
            $finish(self.apply($request), $read)
        }
    };
}

/// The calls of [`CounterStore`](tallymark_core::CounterStore) and [`HoldStore`] through `&self`, for a
/// store in an `Arc` or a `static`. Import it in place of those two.
///
/// ```
/// # use std::{sync::Arc, thread};
/// # use tallymark_std::{InMemory, SharedStore};
/// let store = Arc::new(InMemory::new().open()?);
/// let theirs = store.clone();
/// assert_eq!(thread::spawn(move || theirs.next("invoice")).join().unwrap()?, 1);
/// assert_eq!(store.next("invoice")?, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait SharedStore: Send + Sync {
    /// Applies one request.
    fn apply(&self, request: Request<'_>) -> Answer;

    /// As [`Store::transaction`].
    fn transaction(&self, transaction: Transaction<'_>) -> TransactionAnswer;

    provided_methods!(call);
}

impl SharedStore for Store {
    fn apply(&self, request: Request<'_>) -> Answer {
        self.clone().apply_request(request)
    }

    fn transaction(&self, transaction: Transaction<'_>) -> TransactionAnswer {
        Store::transaction(self, transaction)
    }
}

impl<S: SharedStore + ?Sized> SharedStore for Arc<S> {
    fn apply(&self, request: Request<'_>) -> Answer {
        S::apply(self, request)
    }

    fn transaction(&self, transaction: Transaction<'_>) -> TransactionAnswer {
        S::transaction(self, transaction)
    }
}

impl<S: SharedStore> SharedStore for SharedKeyed<'_, S> {
    fn apply(&self, request: Request<'_>) -> Answer {
        self.store.apply(self.request(request))
    }

    fn transaction(&self, transaction: Transaction<'_>) -> TransactionAnswer {
        self.store.transaction(self.labelled(transaction))
    }
}
