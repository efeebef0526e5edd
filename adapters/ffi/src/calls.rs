use tallymark::{Error, ErrorKind, HoldOp, HoldStore, Op, Reply, Request, Store, Transaction};
use tallymark_wire::Operation;

use crate::details::explained;

/// One call on a store. A create succeeds only if its hold has the units.
pub fn apply(store: &Store, request: Request<'_>) -> Result<Reply, Error> {
    let reply = (store.clone().apply_request(request))
        .map_err(|cause| explained(cause.into(), Some(&request), None))?;
    if let Op::Hold(HoldOp::Create { .. }) = request.op {
        reply.hold()?.require_held()?;
    }
    Ok(reply)
}

/// Applies all of the operations or none, and gives a reply for each.
pub fn transact<'a>(
    store: &Store,
    operations: impl Iterator<Item = &'a Operation> + Clone,
    key: Option<&str>,
    note: Option<&str>,
) -> Result<Vec<Reply>, Error> {
    let lists: Vec<_> = operations.clone().map(Operation::lists).collect();
    let requests = operations.zip(&lists).map(|(operation, lists)| operation.to_request(lists));
    let requests = (requests.collect::<Result<Vec<_>, _>>())
        .map_err(|why| Error::new(ErrorKind::InvalidInput, why))?;
    let mut transaction = Transaction::new(&requests);
    (transaction.key, transaction.note) = (key, note);
    store.transaction(transaction).map_err(|error| {
        let request = error.operation.and_then(|at| requests.get(at));
        explained(error.cause.into(), request, error.operation)
    })
}
