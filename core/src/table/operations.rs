use core::time::Duration;

use crate::{
    CounterOp, Date, Day, Hold, HoldDetails, HoldItem, HoldOp, KeyRecord, Op, Outcome, Stock,
    StockOp,
};

macro_rules! operations {
    ($($verb:ident $name:literal [$($param:ident),*] $effect:ident $reply:ident $offered:ident;)*) => {
        /// An operation, without its arguments.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Verb { $(#[doc = $name] $verb,)* }

        impl Verb {
            /// Every operation.
            pub const ALL: &[Self] = &[$(Self::$verb),*];
            /// Their names, in the same order.
            pub const NAMES: &[&str] = &[$($name),*];

            /// Its row of the table.
            pub const fn spec(self) -> Spec {
                match self {$(
                    Self::$verb => Spec {
                        name: $name,
                        params: &[$(Param::$param),*],
                        effect: Effect::$effect,
                        reply: ReplyKind::$reply,
                        offered: Offered::$offered,
                    },
                )*}
            }
        }
    };
}

operations! {
    CounterGet    "counter_get"    []               Reads  Counter  Everywhere;
    CounterNext   "counter_next"   [Step, LastUsed] Writes Counter  Everywhere;
    CounterSet    "counter_set"    [Value]          Writes Counter  Everywhere;
    CounterCreate "counter_create" [Value]          Writes Counter  ForImports;
    CounterDelete "counter_delete" []               Writes Counter  Everywhere;
    StockGet      "stock_get"      []               Reads  Stock    Everywhere;
    StockInit     "stock_init"     [Units, Reset]   Writes Stock    Everywhere;
    StockReserve  "stock_reserve"  [Units, Partial] Writes Stock    Everywhere;
    StockComplete "stock_complete" [Units]          Writes Stock    Everywhere;
    StockRelease  "stock_release"  [Units]          Writes Stock    Everywhere;
    StockRestock  "stock_restock"  [Units]          Writes Stock    Everywhere;
    StockWithdraw "stock_withdraw" [Units]          Writes Stock    Everywhere;
    StockCount    "stock_count"    [Units]          Writes Stock    Everywhere;
    StockDelete   "stock_delete"   []               Writes Stock    Everywhere;
    StockCreate   "stock_create"   [Stock]          Writes Stock    ForImports;
    StockSet      "stock_set"      [Stock]          Writes Stock    ForImports;
    HoldGet       "hold_get"       []               Reads  Hold     Everywhere;
    HoldCreate    "hold_create"    [Items, Ttl]     Writes Hold     Everywhere;
    HoldChange    "hold_change"    [Items, Revision] Writes Hold    Everywhere;
    HoldComplete  "hold_complete"  [Items, KeepOpen] Writes Hold    Everywhere;
    HoldRelease   "hold_release"   []               Writes Hold     Everywhere;
    HoldExtend    "hold_extend"    [Ttl]            Writes Hold     Everywhere;
    HoldRestore   "hold_restore"   [Hold]           Writes Hold     ForImports;
    NumberNext    "number_next"    [Date, TimeZone] Writes Number   Everywhere;
    KeyGet        "key_get"        []               Reads  Recorded ForImports;
    KeyRestore    "key_restore"    [Record]         Writes Done     ForImports;
}

macro_rules! params {
    ($($param:ident $name:literal $field:ident: $type:ty;)*) => {
        /// An argument that some operation takes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Param { $(#[doc = $name] $param,)* }

        /// The arguments of one operation. Those that it was not given are `None`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct Arguments<'a> { $(#[doc = $name] pub $field: Option<$type>,)* }

        impl Param {
            /// Every argument.
            pub const ALL: &[Self] = &[$(Self::$param),*];

            /// Its name in JSON and in the bindings.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$param => $name,)* }
            }
        }

        impl Arguments<'_> {
            /// No arguments.
            pub const NONE: Self = Self { $($field: None),* };

            const fn has(&self, param: Param) -> bool {
                match param { $(Param::$param => self.$field.is_some(),)* }
            }
        }
    };
}

params! {
    Step     "step"      step:      i64;
    LastUsed "last_used" last_used: i64;
    Value    "value"     value:     i64;
    Units    "units"     units:     u64;
    Partial  "partial"   partial:   bool;
    Reset    "reset"     reset:     bool;
    Items    "items"     items:     &'a [(&'a str, u64)];
    Ttl      "ttl_ms"    ttl:       Duration;
    Stock    "stock"     stock:     Stock;
    Hold     "hold"      hold:      (Hold, &'a [HoldItem<&'a str>], HoldDetails<&'a str>);
    Record   "record"    record:    (KeyRecord, &'a [Outcome]);
    Revision "revision"  revision:  u32;
    KeepOpen "keep_open" keep_open: bool;
    Date     "date"      date:      Date;
    TimeZone "time_zone" time_zone: &'a str;
}

/// What the table says of one operation.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    /// Its name in JSON, in Redis's script and in the bindings.
    pub name: &'static str,
    /// The arguments that it takes, beside the name, the request key and the note.
    pub params: &'static [Param],
    /// Whether it can change the store.
    pub effect: Effect,
    /// What it gives.
    pub reply: ReplyKind,
    /// Which interfaces have it.
    pub offered: Offered,
}

/// Whether an operation can change the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It ignores a request key, and a read-only token may send it.
    Reads,
    /// It may change something.
    Writes,
}

/// Which kind of [`Outcome`](crate::Outcome) an operation gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "as in `Outcome`")]
pub enum ReplyKind {
    Counter,
    Stock,
    Hold,
    Number,
    Done,
    /// Whichever a request key has recorded, which is never a hold.
    Recorded,
}

/// Which interfaces have an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offered {
    /// It has a command, a route, and a call in each binding.
    Everywhere,
    /// Only Rust and `/v1/batch` have it, since it serves to copy a store.
    ForImports,
}

/// Why some arguments do not fit an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum BadArguments {
    #[error("this `op` needs `{}`", .0.name())]
    Missing(Param),
    #[error("`{}` does not go with this `op`", .0.name())]
    Unexpected(Param),
    #[error("`date` cannot be combined with `time_zone`")]
    DateAndTimeZone,
}

impl Verb {
    /// The operation with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|verb| verb.spec().name == name)
    }

    /// Whether it can be given a request key. Restoring a key is safe to repeat as it is.
    pub const fn takes_key(self) -> bool {
        !matches!(self, Self::KeyRestore)
    }

    /// The verb of `op`, with none of the code that copies its arguments.
    #[inline]
    pub(crate) const fn only(op: &Op<'_>) -> Self {
        Self::of(*op).0
    }

    /// Takes an operation apart. [`with`](Self::with) puts it together again.
    #[inline(always)]
    pub const fn of(op: Op<'_>) -> (Self, Arguments<'_>) {
        macro_rules! parts {
            ($verb:ident $(, $field:ident: $value:expr)*) => {
                (Self::$verb, Arguments { $($field: $value,)* ..Arguments::NONE })
            };
        }
        match op {
            Op::Counter(op) => match op {
                CounterOp::Get => parts!(CounterGet),
                CounterOp::Next { step, last_used } => {
                    parts!(CounterNext, step: Some(step), last_used: last_used)
                }
                CounterOp::Set(value) => parts!(CounterSet, value: Some(value)),
                CounterOp::Create(value) => parts!(CounterCreate, value: Some(value)),
                CounterOp::Delete => parts!(CounterDelete),
            },
            Op::Stock(op) => match op {
                StockOp::Get => parts!(StockGet),
                StockOp::Init(n) => parts!(StockInit, units: Some(n)),
                StockOp::Reset(n) => parts!(StockInit, units: Some(n), reset: Some(true)),
                StockOp::Reserve(n) => parts!(StockReserve, units: Some(n)),
                StockOp::ReservePartial(n) => {
                    parts!(StockReserve, units: Some(n), partial: Some(true))
                }
                StockOp::Complete(n) => parts!(StockComplete, units: Some(n)),
                StockOp::Release(n) => parts!(StockRelease, units: Some(n)),
                StockOp::Restock(n) => parts!(StockRestock, units: Some(n)),
                StockOp::Withdraw(n) => parts!(StockWithdraw, units: Some(n)),
                StockOp::Count(n) => parts!(StockCount, units: Some(n)),
                StockOp::Delete => parts!(StockDelete),
                StockOp::Create(stock) => parts!(StockCreate, stock: Some(stock)),
                StockOp::Set(stock) => parts!(StockSet, stock: Some(stock)),
            },
            Op::Hold(op) => match op {
                HoldOp::Get => parts!(HoldGet),
                HoldOp::Create { items, ttl } => parts!(HoldCreate, items: Some(items), ttl: ttl),
                HoldOp::Complete => parts!(HoldComplete),
                HoldOp::CompletePart(items) => parts!(HoldComplete, items: Some(items)),
                HoldOp::Release => parts!(HoldRelease),
                HoldOp::Extend(ttl) => parts!(HoldExtend, ttl: Some(ttl)),
                HoldOp::Change { items, revision } => {
                    parts!(HoldChange, items: Some(items), revision: revision)
                }
                HoldOp::CompleteSoFar(items) => {
                    parts!(HoldComplete, items: Some(items), keep_open: Some(true))
                }
                HoldOp::Restore { hold, items } => {
                    parts!(HoldRestore, hold: Some((hold, items, HoldDetails::NONE)))
                }
                HoldOp::RestoreWithDetails { hold, items, details } => {
                    parts!(HoldRestore, hold: Some((hold, items, details)))
                }
            },
            Op::GetKey => parts!(KeyGet),
            Op::RestoreKey(record) => parts!(KeyRestore, record: Some((record, &[]))),
            Op::RestoreTransactionKey(record, outcomes) => {
                parts!(KeyRestore, record: Some((record, outcomes)))
            }
            Op::Number(Day::Today) => parts!(NumberNext),
            Op::Number(Day::TodayIn(zone)) => parts!(NumberNext, time_zone: Some(zone)),
            Op::Number(Day::On(date)) => parts!(NumberNext, date: Some(date)),
        }
    }

    /// The operation with these arguments, and the defaults of those that may be left out.
    pub fn with<'a>(self, given: &Arguments<'a>) -> Result<Op<'a>, BadArguments> {
        use {
            BadArguments::Missing,
            Op::{Counter, GetKey, Hold, Number, RestoreKey, RestoreTransactionKey, Stock},
        };
        let value = given.value.ok_or(Missing(Param::Value));
        let units = given.units.ok_or(Missing(Param::Units));
        let stock = given.stock.ok_or(Missing(Param::Stock));
        let items = given.items.ok_or(Missing(Param::Items));
        let op = match self {
            Self::CounterGet => Counter(CounterOp::Get),
            Self::CounterNext => Counter(CounterOp::Next {
                step: given.step.unwrap_or(1),
                last_used: given.last_used,
            }),
            Self::CounterSet => Counter(CounterOp::Set(value?)),
            Self::CounterCreate => Counter(CounterOp::Create(value?)),
            Self::CounterDelete => Counter(CounterOp::Delete),
            Self::StockGet => Stock(StockOp::Get),
            Self::StockInit if given.reset == Some(true) => Stock(StockOp::Reset(units?)),
            Self::StockInit => Stock(StockOp::Init(units?)),
            Self::StockReserve if given.partial == Some(true) => {
                Stock(StockOp::ReservePartial(units?))
            }
            Self::StockReserve => Stock(StockOp::Reserve(units?)),
            Self::StockComplete => Stock(StockOp::Complete(units?)),
            Self::StockRelease => Stock(StockOp::Release(units?)),
            Self::StockRestock => Stock(StockOp::Restock(units?)),
            Self::StockWithdraw => Stock(StockOp::Withdraw(units?)),
            Self::StockCount => Stock(StockOp::Count(units?)),
            Self::StockDelete => Stock(StockOp::Delete),
            Self::StockCreate => Stock(StockOp::Create(stock?)),
            Self::StockSet => Stock(StockOp::Set(stock?)),
            Self::HoldGet => Hold(HoldOp::Get),
            Self::HoldCreate => {
                Hold(HoldOp::Create { items: given.items.unwrap_or_default(), ttl: given.ttl })
            }
            Self::HoldChange => Hold(HoldOp::Change { items: items?, revision: given.revision }),
            Self::HoldComplete if given.keep_open == Some(true) => {
                Hold(HoldOp::CompleteSoFar(items?))
            }
            Self::HoldComplete => Hold(given.items.map_or(HoldOp::Complete, HoldOp::CompletePart)),
            Self::HoldRelease => Hold(HoldOp::Release),
            Self::HoldExtend => Hold(HoldOp::Extend(given.ttl.ok_or(Missing(Param::Ttl))?)),
            Self::HoldRestore => {
                let (hold, items, details) = given.hold.ok_or(Missing(Param::Hold))?;
                Hold(HoldOp::restore(hold, items, details))
            }
            Self::NumberNext => Number(match (given.date, given.time_zone) {
                (Some(_), Some(_)) => return Err(BadArguments::DateAndTimeZone),
                (Some(date), None) => Day::On(date),
                (None, zone) => zone.map_or(Day::Today, Day::TodayIn),
            }),
            Self::KeyGet => GetKey,
            Self::KeyRestore => match given.record.ok_or(Missing(Param::Record))? {
                (record, []) => RestoreKey(record),
                (record, outcomes) => RestoreTransactionKey(record, outcomes),
            },
        };
        let is_unexpected =
            |param: &&Param| given.has(**param) && !self.spec().params.contains(param);
        Param::ALL
            .iter()
            .find(is_unexpected)
            .map_or(Ok(op), |&it| Err(BadArguments::Unexpected(it)))
    }
}
