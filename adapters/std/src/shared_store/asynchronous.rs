use std::sync::Arc;

use tallymark_core::{Transaction, asynch::HoldStore};

use super::{
    SharedKeyed,
    calls::{names::*, *},
};
use crate::{Answer, AsyncStore, TransactionAnswer};

macro_rules! call {
    ($twin:ident::$name:ident$(<$life:lifetime>)?($($argument:ident: $type:ty),*) -> $gives:ty,
     $request:expr, $finish:ident, $read:expr) => {
        #[doc = concat!("As [`", stringify!($name), "`](tallymark_core::", stringify!($twin), "::", stringify!($name), ").")]
        fn $name$(<$life>)?(&self, $($argument: $type),*) -> impl Future<Output = Done<$gives>> + Send {
            async move { $finish(self.apply($request).await, $read) }
        }
    };
}

/// As [`SharedStore`](super::SharedStore), for an [`AsyncStore`]. Every future is `Send`, so code that
/// is generic over this trait can be spawned.
///
/// A change whose future is dropped may still be applied, so give it a request key.
pub trait AsyncSharedStore: Send + Sync {
    /// Applies one request.
    fn apply(&self, request: Request<'_>) -> impl Future<Output = Answer> + Send;

    /// As [`Store::transaction`](crate::Store::transaction).
    fn transaction(
        &self,
        transaction: Transaction<'_>,
    ) -> impl Future<Output = TransactionAnswer> + Send;

    provided_methods!(call);
}

impl AsyncSharedStore for AsyncStore {
    async fn apply(&self, request: Request<'_>) -> Answer {
        self.clone().apply_request(request).await
    }

    async fn transaction(&self, transaction: Transaction<'_>) -> TransactionAnswer {
        AsyncStore::transaction(self, transaction).await
    }
}

impl<S: AsyncSharedStore> AsyncSharedStore for Arc<S> {
    async fn apply(&self, request: Request<'_>) -> Answer {
        S::apply(self, request).await
    }

    async fn transaction(&self, transaction: Transaction<'_>) -> TransactionAnswer {
        S::transaction(self, transaction).await
    }
}

impl<S: AsyncSharedStore> AsyncSharedStore for SharedKeyed<'_, S> {
    async fn apply(&self, request: Request<'_>) -> Answer {
        self.store.apply(self.request(request)).await
    }

    async fn transaction(&self, transaction: Transaction<'_>) -> TransactionAnswer {
        self.store.transaction(self.labelled(transaction)).await
    }
}
