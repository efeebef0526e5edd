use tallymark_core::{Request, TransactionError};
use tallymark_std::{Error, TransactionAnswer};

use crate::{Answer, Operation, Problem, Reply, Results};

wire! {
    /// A transaction, without its request key.
    #[serde(deny_unknown_fields)]
    pub struct Transaction {
        /// From 1 to 100, with no `key` of their own.
        pub operations: Vec<Operation>,
        /// For the journal, for the operations that have none of their own.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub note: Option<String>,
    }
}

impl Transaction {
    pub fn of(transaction: &tallymark_core::Transaction<'_>) -> Self {
        let operations = transaction.requests.iter().map(Operation::of).collect();
        Self { operations, note: transaction.note.map(Into::into) }
    }
}

impl Results {
    /// The reply to a transaction of these requests.
    pub fn of_transaction(
        requests: &[Request<'_>],
        answer: TransactionAnswer,
    ) -> Result<Self, Box<Problem>> {
        let replies = answer.map_err(|error| Box::new(error.into()))?;
        let result = |(request, reply)| Answer::Done(Reply::to(request, reply));
        Ok(Self { results: requests.iter().zip(replies).map(result).collect() })
    }
}

impl From<TransactionError<Error>> for Problem {
    fn from(error: TransactionError<Error>) -> Self {
        Self { operation: error.operation, ..error.cause.into() }
    }
}
