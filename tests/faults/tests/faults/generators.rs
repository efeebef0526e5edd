//! The waiting generators: threads, stuck clocks, custom sources and tokio.

use std::{
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use tallymark::*;

use crate::support::*;

#[test]
fn threads_share_one_generator_across_many_windows() {
    for (layout, lanes) in [(Layout::IDWORKER, 3), (Layout::SONYFLAKE, 1)] {
        let host = Host::new();
        let builder = host.builder().layout(layout).lanes(lanes).window(Duration::from_millis(50));
        let ids = builder.build_shared().unwrap();
        let count = if lanes > 1 { 300_000 } else { 1_500 };
        let take = || {
            let taken: Vec<Id> = (0..count).map(|_| ids.next_id().unwrap()).collect();
            assert!(taken.is_sorted_by(|a, b| a < b));
            assert!(layout.decode(taken[count - 1]).unwrap().time <= SystemClock::read());
            taken
        };
        let all =
            thread::scope(|scope| [(); 4].map(|()| scope.spawn(take)).map(|t| t.join().unwrap()));
        assert_distinct(all.concat());
    }
}

#[test]
fn releasing_under_running_threads_repeats_nothing() {
    let host = Host::new();
    let ids = host.builder().build_shared().unwrap();
    let all = thread::scope(|scope| {
        let take = || (0..100_000).map(|_| ids.next_id().unwrap()).collect::<Vec<_>>();
        let (running, mut others) = ([scope.spawn(take), scope.spawn(take)], Vec::new());
        while !running.iter().all(|thread| thread.is_finished()) {
            ids.release().unwrap();
            others.push(host.builder().build().unwrap().next_id().unwrap());
        }
        [running.map(|thread| thread.join().unwrap()).concat(), others].concat()
    });
    assert_distinct(all);
}

#[test]
fn the_first_id_after_a_pause_has_a_fresh_time() {
    let host = Host::new();
    let mut ids = host.builder().build().unwrap();
    (0..100_000).for_each(|_| drop(ids.next_id()));
    thread::sleep(Duration::from_millis(300));
    let before = SystemClock::read();
    assert!(parts(ids.next_id().unwrap()).time >= before);
}

#[test]
fn a_stuck_clock_ends_in_an_error_not_a_spin() {
    let host = Host::new();
    let mut ids = host.frozen().layout(Layout::ICICLE).build().unwrap();
    assert_distinct((0..4096).map(|_| ids.next_id().unwrap()).collect());
    let error = ids.next_id().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Clock);
    assert!(error.to_string().contains("stuck at 2027-01-15T08:00:00.000Z"), "{error}");
    host.set_clock(T0 + 1);
    ids.next_id().unwrap();
}

#[test]
fn a_wild_reading_is_ridden_out_and_a_real_jump_is_followed() {
    let host = Host::new();
    let readings = Arc::new(Mutex::new(vec![T0]));
    let script = readings.clone();
    let builder = host.builder().clock(move || {
        let mut script = script.lock().unwrap();
        UnixMillis(if script.len() > 1 { script.remove(0) } else { script[0] })
    });
    let (mut own, shared) = (builder.build().unwrap(), builder.build_shared().unwrap());
    for (script, expected) in [(vec![T0 + 9000 * DAY, T0], T0), (vec![T0 + DAY], T0 + DAY)] {
        *readings.lock().unwrap() = script.clone();
        assert_eq!(parts(own.next_id().unwrap()).time.0, expected);
        *readings.lock().unwrap() = script;
        assert_eq!(parts(shared.next_id().unwrap()).time.0, expected);
        for grant in [own.grants()[0], shared.grants()[0]] {
            assert_eq!(grant.window.until.0, expected + 2000);
        }
    }
}

const GATE_TIMEOUT: Duration = Duration::from_secs(20);

/// Each call waits for a message, which is its outcome.
struct Gated(Arc<Mutex<mpsc::Receiver<io::Result<()>>>>);

impl Gated {
    fn on(builder: Builder) -> (Builder, mpsc::Sender<io::Result<()>>) {
        let (gate, outcomes) = mpsc::channel();
        let outcomes = Arc::new(Mutex::new(outcomes));
        (builder.source(move || Self(outcomes.clone())), gate)
    }

    fn pass(&self) -> io::Result<()> {
        self.0.lock().unwrap().recv_timeout(GATE_TIMEOUT).map_err(io::Error::other)?
    }
}

impl WorkerIdSource for Gated {
    type Error = io::Error;

    fn acquire(&mut self, request: &WindowRequest) -> io::Result<Grant> {
        self.pass().map(|()| Grant::new(9, request.window_after(UnixMillis(0)), Scope::Global, 1))
    }

    fn extend(&mut self, _: &Grant, request: &WindowRequest) -> io::Result<Extension> {
        self.acquire(request).map(Extension::Granted)
    }

    fn release(&mut self, _: &Grant, _: UnixMillis) -> io::Result<()> {
        self.pass()
    }
}

#[test]
fn a_custom_sources_failure_reaches_the_caller_and_passes() {
    let host = Host::new();
    let (builder, gate) = Gated::on(host.frozen());
    for outcome in [Ok(()), Err(io::ErrorKind::StorageFull.into()), Ok(())] {
        gate.send(outcome).unwrap();
    }
    drop(gate);
    let ids = builder.build_shared().unwrap();
    host.set_clock(T0 + 2000);
    let error = ids.next_id().unwrap_err();
    assert_eq!(error.cause_as::<io::Error>().unwrap().kind(), io::ErrorKind::StorageFull);
    assert_eq!(parts(ids.next_id().unwrap()).worker, 9);
    assert!(!host.path("workers").exists());
}

/// One thread runs both sides of each `join!`, so a call that blocked it would never be let go.
#[tokio::test]
async fn the_tokio_form_leaves_the_runtime_free_while_it_waits() {
    let host = Host::new();
    let (builder, gate) = Gated::on(host.frozen());
    let soon = || tokio::time::sleep(Duration::from_millis(20));
    let open_gate = || async {
        soon().await;
        gate.send(Ok(())).unwrap();
    };
    let ids = tokio::join!(builder.build_async(), open_gate()).0.unwrap();

    assert_eq!(ids.next_batch(9999).await.unwrap().len(), 2048);
    let tick = async {
        soon().await;
        host.set_clock(T0 + 1);
    };
    assert_eq!(parts(tokio::join!(ids.next_id(), tick).0.unwrap()).time.0, T0 + 1);

    host.set_clock(T0 + 2000);
    let sid = tokio::join!(ids.next_sid(), open_gate()).0.unwrap();
    assert_eq!(parts(Codec::default().parse(&sid, Format::Sid).unwrap()).time.0, T0 + 2000);

    let dropping = Instant::now();
    drop(ids);
    assert!(dropping.elapsed() < GATE_TIMEOUT, "the release blocked the runtime");
    open_gate().await;
}

#[tokio::test]
async fn tasks_share_the_tokio_form_on_worker_files() {
    let host = Host::new();
    let ids = host.builder().window(Duration::from_millis(50)).build_async().await.unwrap();
    let tasks = [(); 8].map(|()| {
        let ids = ids.clone();
        tokio::spawn(async move {
            let mut taken = Vec::new();
            for _ in 0..20_000 {
                taken.push(ids.next_id().await.unwrap());
            }
            taken
        })
    });
    let mut all = Vec::new();
    for task in tasks {
        all.extend(task.await.unwrap());
    }
    assert_distinct(all);
    ids.release().await.unwrap();
    assert!(!host.builder().worker_folder().unwrap().list().unwrap()[0].held);
}

#[test]
fn a_source_slower_than_the_window_still_gives_ids() {
    let host = Host::new();
    // Each reading is a window later than the one before.
    let time = AtomicU64::new(T0);
    let builder = host.builder().clock(move || UnixMillis(time.fetch_add(5000, Relaxed)));
    let (mut own, shared) = (builder.build().unwrap(), builder.build_shared().unwrap());
    assert_distinct(
        (0..5).flat_map(|_| [own.next_id().unwrap(), shared.next_id().unwrap()]).collect(),
    );
}

#[test]
fn tasks_that_wait_for_a_renewal_leave_the_blocking_pool_free() {
    let host = Host::new();
    let (builder, gate) = Gated::on(host.frozen());
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .max_blocking_threads(2)
        .build()
        .unwrap();
    runtime.block_on(async {
        gate.send(Ok(())).unwrap();
        let ids = builder.build_async().await.unwrap();
        host.set_clock(T0 + 2000);
        let tasks = [(); 20]
            .map(|()| ids.clone())
            .map(|ids| tokio::spawn(async move { ids.next_id().await }));
        tokio::task::yield_now().await;
        tokio::task::spawn_blocking(move || gate.send(Ok(())).unwrap()).await.unwrap();
        for task in tasks {
            task.await.unwrap().unwrap();
        }
    });
}

/// Notes the name of the thread that each extension runs on.
struct Watched(mpsc::Sender<Option<String>>);

impl WorkerIdSource for Watched {
    type Error = io::Error;

    fn acquire(&mut self, request: &WindowRequest) -> io::Result<Grant> {
        Ok(Grant::new(9, request.window_after(UnixMillis(0)), Scope::Global, 1))
    }

    fn extend(&mut self, grant: &Grant, request: &WindowRequest) -> io::Result<Extension> {
        self.0.send(thread::current().name().map(Into::into)).unwrap();
        let mut grant = *grant;
        grant.window.until = request.extended_end(grant.window.until);
        Ok(Extension::Granted(grant))
    }

    fn release(&mut self, _: &Grant, _: UnixMillis) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_window_in_use_is_extended_on_another_thread_and_an_idle_one_not_at_all() {
    for is_shared in [false, true] {
        let (host, (sender, extensions)) = (Host::new(), mpsc::channel());
        let window = Duration::from_millis(400);
        let builder = host.builder().window(window).source(move || Watched(sender.clone()));
        let (mut own, shared) = (builder.build().unwrap(), builder.build_shared().unwrap());
        assert!(extensions.recv_timeout(window * 2).is_err());
        // A busy machine can make this thread miss half a window, and then it extends by itself.
        let (started, mut in_a_row) = (Instant::now(), 0);
        while in_a_row < 3 {
            assert!(started.elapsed() < GATE_TIMEOUT, "the caller extends the window itself");
            if is_shared { shared.next_id() } else { own.next_id() }.unwrap();
            for name in extensions.try_iter() {
                in_a_row =
                    if name.as_deref() == Some("tallymark-window") { in_a_row + 1 } else { 0 };
            }
            thread::sleep(Duration::from_millis(2));
        }
    }
}

#[test]
fn a_worker_id_that_is_lost_ahead_of_time_stays_locked_while_its_window_is_in_use() {
    let (host, (sender, warnings)) = (Host::new(), mpsc::channel());
    let builder = host.builder().window(Duration::from_secs(4));
    let warn =
        move |warning: &Warning| _ = sender.send(matches!(warning, Warning::WorkerLost { .. }));
    let mut ids = builder.clone().on_warning(warn).build().unwrap();
    let first = ids.grants()[0];
    std::fs::remove_file(host.state_file(first.worker)).unwrap();
    while !warnings.try_iter().any(|is_lost| is_lost) {
        ids.next_id().unwrap();
        thread::sleep(Duration::from_millis(2));
    }
    // On a busy machine the window may be over, and the worker id acquired anew or given up.
    let rival = builder.worker(first.worker).build();
    assert!(rival.is_err() || ids.grants()[0] != first);
}
