//! Random histories, checked against a plain model and against the invariants.

mod support;

use std::collections::HashSet;

use proptest::{collection::vec, prelude::*};
use support::*;
use tallymark_core::*;

#[derive(Clone, Copy, Debug)]
enum Event {
    Id,
    InTick,
    Batch(u64),
    Clock(i64),
    Prepare,
    Release,
    Crash,
    Evict,
    SourceDown(bool),
}

fn events() -> impl Strategy<Value = Event> {
    prop_oneof![
        12 => Just(Event::Id),
        4 => Just(Event::InTick),
        3 => (1..12u64).prop_map(Event::Batch),
        5 => (0..8i64).prop_map(Event::Clock),
        2 => (-60..60i64).prop_map(Event::Clock),
        1 => (-200_000..200_000i64).prop_map(Event::Clock),
        1 => Just(Event::Prepare),
        1 => Just(Event::Release),
        1 => Just(Event::Crash),
        1 => Just(Event::Evict),
        1 => proptest::bool::weighted(0.2).prop_map(Event::SourceDown),
    ]
}

/// Four ids a tick, so that ticks fill up.
fn tiny_layout(usual_order: bool, tick_ms: u32) -> Layout {
    let order = if usual_order { "worker=2,sequence=2" } else { "sequence=2,worker=2" };
    format!("time=42,{order},tick={tick_ms}ms,epoch=7").parse().unwrap()
}

prop_compose! {
    fn configs()(
        usual_order in proptest::bool::weighted(0.75),
        tick_ms in 1..6u32,
        window_ms in 1..40u32,
        lanes in 1..3u16,
        spread in 1..3u16,
        policy in 0..3,
    ) -> Config {
        let config = Config::new(tiny_layout(usual_order, tick_ms)).with_window_ms(window_ms);
        let config = if usual_order { config.with_lanes(lanes).with_spread(spread) } else { config };
        match policy {
            0 => config,
            1 => config.with_tick_policy(TickPolicy::Borrow { max_lead_ms: 9 }),
            _ => config.with_clock_policy(ClockPolicy::NeverLead { tolerance_ms: 20 }),
        }
    }
}

struct Node {
    clock: TestClock,
    ids: Subject,
    last: Option<Id>,
}

impl Node {
    fn step(
        &mut self,
        event: Event,
        pool: &Pool,
        restart: impl Fn(&TestClock) -> Subject,
    ) -> Vec<Id> {
        match event {
            Event::Id => return self.ids.id().into_iter().collect(),
            Event::InTick => return self.ids.in_tick().into_iter().collect(),
            Event::Batch(max) => return self.ids.batch(max).into_iter().flatten().collect(),
            Event::Clock(ms) => self.clock.set(self.clock.get().wrapping_add_signed(ms)),
            Event::Prepare => drop(self.ids.prepare()),
            Event::Release => drop(self.ids.release()),
            Event::Crash => (self.ids, self.last) = (restart(&self.clock), None),
            Event::Evict => pool.evict_holders(),
            Event::SourceDown(down) => pool.state().down = down,
        }
        Vec::new()
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    /// The model: on a clock that never steps back, a tick gives its slots in order.
    #[test]
    fn a_steady_clock_gives_exactly_the_models_ids(
        tick_ms in 1..6u32,
        steps in vec(prop_oneof![8 => Just(0u64), 1 => 0..20u64], 1..200),
    ) {
        let layout = tiny_layout(true, tick_ms);
        each_form(Config::new(layout).with_lanes(2).with_window_ms(10), &[3, 1], |mut rig| {
            let (mut open_tick, mut slots) = (0, Vec::new());
            for step in &steps {
                rig.clock.advance(*step);
                let tick = (rig.clock.get() - 7) / u64::from(tick_ms);
                if tick != open_tick {
                    (open_tick, slots) = (tick, vec![15, 14, 13, 12, 7, 6, 5, 4]);
                }
                assert_eq!(rig.ids.id().ok().map(Id::get), slots.pop().map(|slot| tick * 16 + slot));
            }
        });
    }

    #[test]
    fn no_history_repeats_an_id(config in configs(), history in vec((0..2usize, events()), 1..400)) {
        let pool = Pool::of(&[3, 0, 2]);
        let start = |node: usize, clock: &TestClock| Subject::new(FORMS[node], config, clock, &pool);
        let mut nodes = [0, 1].map(|node| {
            let clock = TestClock::at(T0);
            Node { ids: start(node, &clock), clock, last: None }
        });
        let mut seen = HashSet::new();
        for (index, event) in history {
            let node = &mut nodes[index];
            for id in node.step(event, &pool, |clock| start(index, clock)) {
                prop_assert!(seen.insert(id), "repeated");
                prop_assert!(node.last.replace(id) < Some(id), "fell");
                let parts = config.layout.decode(id).unwrap();
                let grant = node.ids.grants().iter().find(|grant| grant.worker == parts.worker);
                let window = grant.unwrap().window;
                let tick_end = parts.time.plus(config.layout.spec().tick_ms.into());
                prop_assert!(window.from <= parts.time && tick_end <= window.until);
                if config.clock_policy != ClockPolicy::Lead && !matches!(event, Event::InTick) {
                    prop_assert!(parts.time.0 <= node.clock.get(), "led");
                }
            }
        }

        // Once the faults stop, ids flow again.
        pool.state().down = false;
        pool.evict_holders();
        let latest = pool.state().slots.iter().map(|slot| slot.end).max().unwrap();
        let node = &mut nodes[0];
        node.clock.set(latest.max(node.clock.get()));
        let id = node.ids.id().or_else(|_| node.ids.id());
        prop_assert!(seen.insert(id.unwrap()));
    }
}
