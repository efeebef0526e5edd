use diesel::Connection as _;
use sea_orm::{ColumnTrait, ColumnType};
use sqlx::Connection as _;
use tallymark::{
    Builder, Day, HoldOp, Id, JournalQuery, Request, Severity, Transaction, shared::SharedStore,
};

use crate::{TABLE, with_diesel, with_sea_orm, with_sqlx};

#[test]
fn each_library_reads_the_ids_that_each_wrote() {
    let folder = tempfile::tempdir().unwrap();
    let mut ids =
        Builder::new().worker_dir(folder.path()).claim_dir(folder.path()).build().unwrap();
    let mut new = || ids.next_id().unwrap();
    let edges = [0, i64::MAX as u64, 1 << 63].map(Id::new);
    let highest = [u64::MAX, u64::MAX - 1, u64::MAX - 2].map(Id::new);
    let orders: [_; 3] = std::array::from_fn(|at| {
        [(new(), None), (edges[at], Some(new())), (highest[at], Some(edges[at]))]
    });
    let path = folder.path().join("shop.db").display().to_string();
    let url = format!("sqlite:{path}");

    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut diesel = diesel::SqliteConnection::establish(&path).unwrap();
        let mut sqlx = sqlx::SqliteConnection::connect(&url).await.unwrap();
        sqlx::query(TABLE).execute(&mut sqlx).await.unwrap();
        let sea = sea_orm::Database::connect(&url).await.unwrap();
        let [first, second, third] = orders;
        for ((first, second), third) in first.into_iter().zip(second).zip(third) {
            with_sqlx::insert(&mut sqlx, first).await.unwrap();
            with_sea_orm::insert(&sea, second).await.unwrap();
            with_diesel::insert(&mut diesel, third).unwrap();
        }
        for order in orders.concat() {
            assert_eq!(with_sqlx::find(&mut sqlx, order.0).await.unwrap(), order);
            assert_eq!(with_sea_orm::find(&sea, order.0).await.unwrap(), Some(order));
            assert_eq!(with_diesel::find(&mut diesel, order.0).unwrap(), order);
        }
        let all = sqlx::query_scalar("SELECT id FROM orders ORDER BY id");
        let stored: Vec<i64> = all.fetch_all(&mut sqlx).await.unwrap();
        let mut expected = vec![i64::MIN, -3, -2, -1, 0];
        expected.extend(orders.map(|it| i64::try_from(it[0].0).unwrap()));
        assert_eq!(stored, [&expected[..], &[i64::MAX]].concat());
    });
    assert_eq!(*with_sea_orm::Column::Id.def().get_column_type(), ColumnType::BigInteger);
}

/// These libraries hold rusqlite at the lowest version that Tallymark allows.
#[test]
fn the_store_makes_a_sale_and_keeps_it() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite:{}/store.db", folder.path().display());
    let sell = || {
        let sale = [
            Request::hold("order-17", HoldOp::Create { items: &[("seats", 2)], ttl: None }),
            Request::hold("order-17", HoldOp::Complete),
            Request::number("INV-{N:4}", Day::Today),
        ];
        let store = tallymark::open(&url).unwrap();
        store.with_key("opening").init("seats", 3, false).unwrap();
        let replies = store.with_key("order-17").transaction(Transaction::new(&sale)).unwrap();
        replies[2].number("INV-{N:4}").unwrap().to_string()
    };
    assert_eq!([sell(), sell()], ["INV-0001"; 2]);

    let store = tallymark::open(&url).unwrap();
    assert_eq!([store.reserve("seats", 2).unwrap(), store.reserve("seats", 1).unwrap()], [0, 1]);
    assert_eq!(store.journal(&JournalQuery::new()).unwrap().entries.len(), 5);
    let findings = store.inspect();
    assert!(findings.iter().all(|it| it.severity != Severity::Fail), "{findings:?}");
}

#[test]
fn the_two_lock_files_have_the_two_ends_of_the_range_of_rusqlite() {
    let minor = |lock: &str| -> u32 {
        let (_, rest) = lock.split_once("name = \"rusqlite\"\nversion = \"0.").unwrap();
        rest.split('.').next().unwrap().parse().unwrap()
    };
    let (low, high) =
        (minor(include_str!("../Cargo.lock")), minor(include_str!("../../../Cargo.lock")));
    let range = format!("rusqlite = {{ version = \">=0.{low}, <0.{}\"", high + 1);
    assert!(include_str!("../../../Cargo.toml").contains(&range), "expected {range}");
}
