//! How a counter or a stock is named and written on disk.

use std::fmt::{Debug, Write};

use sha2::{Digest, Sha256};
use tallymark_core::{CounterOp, Refusal, Request, Stock, StockOp, StockOutcome};

use crate::record::{Kind, take_field};

/// Stands for the fields of an entry that was deleted or not yet written.
const ABSENT: &str = "absent ";
const HINT_LEN: usize = 32;
const HASH_BYTES: usize = 16;

/// The state of a counter or a stock.
pub(super) trait Stored: Copy + PartialEq + Debug {
    type Op: Copy + PartialEq + Debug;
    type Outcome: Debug;

    const KIND: Kind;
    const GET: Self::Op;

    fn apply(op: Self::Op, state: Option<Self>) -> Result<(Option<Self>, Self::Outcome), Refusal>;

    fn request(name: &str, op: Self::Op) -> Request<'_>;

    /// Each is followed by a space.
    fn put_fields(&self, body: &mut String);

    fn take_fields(body: &mut &str) -> Option<Self>;

    /// The hash alone tells names apart, which keeps them case-sensitive and harmless on any file
    /// system. The hint before it is for people.
    fn file_name(name: &str) -> String {
        let hint = name.bytes().take(HINT_LEN).map(|byte| {
            if byte.is_ascii_alphanumeric() { byte.to_ascii_lowercase().into() } else { '_' }
        });
        let mut file_name = String::with_capacity(2 * HINT_LEN + 2 * HASH_BYTES);
        file_name.extend(hint.chain(['-']));
        let mut hash = [0; HASH_BYTES];
        hash.copy_from_slice(&Sha256::digest(name)[..HASH_BYTES]);
        let _ = write!(file_name, "{:032x}.{}", u128::from_be_bytes(hash), Self::KIND.name);
        file_name
    }

    /// Whether `file_name` has the shape of ours, unlike a backup or a stray file.
    fn is_file_name(file_name: &str) -> bool {
        let stem = file_name.strip_suffix(Self::KIND.name).and_then(|rest| rest.strip_suffix('.'));
        stem.and_then(|stem| stem.split_once('-')).is_some_and(|(hint, hash)| {
            hint.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
                && hash.len() == 2 * HASH_BYTES
        })
    }

    fn encode(name: &str, state: Option<Self>) -> String {
        let mut body = String::with_capacity(128 + name.len());
        match state {
            Some(state) => state.put_fields(&mut body),
            None => body.push_str(ABSENT),
        }
        body + "name=" + name
    }

    fn decode(mut body: &str) -> Option<(&str, Option<Self>)> {
        let (state, rest) = match body.strip_prefix(ABSENT) {
            Some(rest) => (None, rest),
            None => (Some(Self::take_fields(&mut body)?), body),
        };
        Some((rest.strip_prefix("name=")?, state))
    }
}

impl Stored for i64 {
    type Op = CounterOp;
    type Outcome = Self;

    const KIND: Kind = Kind {
        name: "counter",
        remedy: "move it away, then set the counter to the highest value it may have given",
    };
    const GET: CounterOp = CounterOp::Get;

    fn apply(op: CounterOp, state: Option<Self>) -> Result<(Option<Self>, Self), Refusal> {
        op.apply(state)
    }

    fn request(name: &str, op: CounterOp) -> Request<'_> {
        Request::counter(name, op)
    }

    fn put_fields(&self, body: &mut String) {
        let _ = write!(body, "value={self} ");
    }

    fn take_fields(body: &mut &str) -> Option<Self> {
        take_field(body, "value")
    }
}

impl Stored for Stock {
    type Op = StockOp;
    type Outcome = StockOutcome;

    const KIND: Kind =
        Kind { name: "stock", remedy: "move it away, then init the stock from your own records" };
    const GET: StockOp = StockOp::Get;

    fn apply(op: StockOp, state: Option<Self>) -> Result<(Option<Self>, StockOutcome), Refusal> {
        op.apply(state)
    }

    fn request(name: &str, op: StockOp) -> Request<'_> {
        Request::stock(name, op)
    }

    fn put_fields(&self, body: &mut String) {
        let (available, reserved, completed) =
            (self.available(), self.reserved(), self.completed());
        let _ = write!(body, "available={available} reserved={reserved} completed={completed} ");
    }

    fn take_fields(body: &mut &str) -> Option<Self> {
        let mut units = |key| take_field(body, key);
        Self::new(units("available")?, units("reserved")?, units("completed")?).ok()
    }
}
