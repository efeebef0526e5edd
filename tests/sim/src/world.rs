use std::{cell::RefCell, ops::AddAssign, rc::Rc, time::Duration};

use tallymark_core::{
    ClockPolicy, Config, CounterStore, HoldState, Layout, TickPolicy, UnixMillis,
};
use tallymark_pool::PoolConfigUpdate;
use tallymark_std::SuspendReason;

use crate::{
    MemoryPool,
    checker::{Checker, Verdict, require},
    clock::WrongClock,
    folder::Folder,
    leases::Leases,
    network::Network,
    node::{Node, Storage},
    shop::{MAX_ORDERS, Order, STOCKS, Shop},
};

/// So few worker ids and sequence numbers that any overlap soon shows.
pub(crate) const LAYOUTS: [&str; 2] = [
    "time=41,worker=3,sequence=2,tick=1ms,epoch=2025-01-01",
    "time=41,worker=3,sequence=3,tick=10ms,epoch=2025-01-01",
];
pub(crate) const START: UnixMillis = UnixMillis(1_800_000_000_000);
const STEPS: u32 = 6000;
/// Past the point at which a generator doubts a jump.
const LONGEST_JUMP_MS: i64 = 100_000;

/// A flaw that the checker must catch.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "named for what they do")]
pub enum Sabotage {
    SkipTheWindowsWrite,
    DropTheRequestKey,
    RemoveTheLock,
    /// The store is never suspended for this reason.
    NeverRecord(SuspendReason),
    StartANewPoolAtOnce,
    NeverRepairThePool,
    /// The file store acknowledges a change that is not on its disk.
    LoseTheWrite,
    SellInABatch,
    HideTheExpiries,
    /// A wiped device gets its old incarnation again.
    ReuseTheIncarnation,
    TakeAnyIncarnation,
    /// The server puts units on sale that a device has not returned.
    TakeUnitsBackUnasked,
    /// The server passes over the sales of an incarnation that it has written off.
    IgnoreTheWrittenOff,
    ShowNoShortfall,
    RecordNoDifference,
}

/// What happened in some worlds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "named for what they count")]
pub struct Tally {
    pub faults: u64,
    pub power_cuts: u64,
    pub leases_lost: u64,
    pub ids: u64,
    pub holds_completed: u64,
    pub operator_steps: u64,
    pub operator_kills: u64,
    pub sales: u64,
    pub failed_commits: u64,
    pub units_sold_offline: u64,
    pub messages_refused: u64,
    pub wipes: u64,
    pub write_offs: u64,
    pub restores: u64,
    pub shortfall: u64,
    pub surplus: u64,
}

struct World {
    random: fastrand::Rng,
    /// Of 100 steps. Some worlds are calm, and in others few steps are free of a fault.
    fault_rate: u8,
    now: UnixMillis,
    server_clock: WrongClock,
    network: Rc<Network>,
    pool: MemoryPool,
    leases: Leases,
    nodes: Vec<Node>,
    shop: Rc<RefCell<Shop>>,
    checker: Rc<RefCell<Checker>>,
    orders: u32,
    tally: Tally,
}

/// Runs one world, first with faults and then without. The same seed gives the same run.
pub fn run(seed: u64, sabotage: Option<Sabotage>) -> Result<Tally, String> {
    let mut world = World::new(seed, sabotage);
    for step in 0..STEPS {
        world.step(step).map_err(|why| format!("seed {seed}, step {step}: {why}"))?;
    }
    world.heal().map_err(|why| format!("seed {seed}, once the faults had stopped: {why}"))?;
    let checker = world.checker.borrow();
    Ok(Tally {
        faults: world.tally.faults + world.network.faults.get(),
        leases_lost: world.leases.lost.get(),
        ids: checker.ids.len() as u64,
        holds_completed: checker.holds.values().filter(|&&it| it == HoldState::Completed).count()
            as u64,
        ..world.tally
    })
}

impl World {
    fn new(seed: u64, sabotage: Option<Sabotage>) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let layout: Layout = random.choice(LAYOUTS).unwrap().parse().unwrap();
        let network = Rc::new(Network::new(random.fork()));
        let pool = MemoryPool::default();
        // The upper half of the layout's worker ids, for a second at a time.
        let update = PoolConfigUpdate {
            layout: Some(layout),
            lease_time: Some(Duration::from_secs(1)),
            is_first: true,
            ..PoolConfigUpdate::default()
        };
        let rules = pool.pool();
        rules.open(&update).unwrap();
        let leases = Leases::new(rules, network.clone());
        let folder =
            Folder::new(RefCell::new([2, 3].map(|worker| (worker, Default::default())).into()));
        // More nodes than worker ids, so that they take each other's over.
        let mut storages =
            Vec::from([0, 1].map(|worker| Storage::provisioned(worker, START, random.fork())));
        storages.extend([(); 3].map(|()| Storage::Folder(folder.clone(), sabotage)));
        storages.extend([(); 6].map(|()| Storage::Leases(leases.clone())));
        let node = |storage| {
            let mut config = Config::new(layout).with_window_ms(random.u32(1..500));
            match random.u8(..4) {
                0 => {
                    config.clock_policy =
                        ClockPolicy::NeverLead { tolerance_ms: random.u32(..2000) }
                }
                1 => config.tick_policy = TickPolicy::Borrow { max_lead_ms: random.u32(..200) },
                _ => {}
            }
            Node::new(storage, config, START)
        };
        Self {
            nodes: storages.into_iter().map(node).collect(),
            fault_rate: random.u8(1..60),
            random,
            now: START,
            server_clock: WrongClock::at(START),
            network,
            pool,
            leases,
            shop: Rc::new(Shop::new(sabotage != Some(Sabotage::DropTheRequestKey)).into()),
            checker: Rc::default(),
            orders: 0,
            tally: Tally::default(),
        }
    }

    fn step(&mut self, step: u32) -> Verdict {
        let (ms, at) =
            (self.random.u64(..16) >> self.random.u8(..5), self.random.usize(..self.nodes.len()));
        self.pass(ms);
        if self.random.u8(..100) < self.fault_rate {
            self.inject(at);
        }
        match self.random.u8(..100) {
            0..2 => self.network.deliver_a_stray(),
            2..4 => self.nodes[at].clock.set_right(self.now),
            4 => self.nodes[at].process.ids.release(),
            _ if self.nodes[at].paused_until > self.now => {}
            5..11 => self.trade(at, step * MAX_ORDERS / STEPS > self.orders),
            _ => drop(self.take_ids(at)?),
        }
        self.checker.borrow_mut().audit_if_served(&mut self.shop.borrow_mut())
    }

    fn pass(&mut self, ms: u64) {
        self.now = self.now.plus(ms);
        self.nodes
            .iter()
            .map(|node| &node.clock)
            .chain([&self.server_clock])
            .for_each(|it| it.pass(ms));
        self.pool.set_time(self.server_clock.read());
    }

    fn inject(&mut self, at: usize) {
        self.tally.faults += 1;
        let (node, random) = (&mut self.nodes[at], &mut self.random);
        match (random.u8(..16), &node.storage) {
            (0, _) => self.server_clock.spoil(random, 3000),
            (1..5, _) => node.clock.spoil(random, LONGEST_JUMP_MS),
            (5..7, _) => node.paused_until = self.now.plus(random.u64(..3000) >> random.u8(..4)),
            (7..13, Storage::Flash(chip)) => chip.power_on(Some(random.usize(..600))),
            _ => node.crash(),
        }
        if random.u8(..8) == 0 {
            self.server_clock.set_right(self.now);
        }
    }

    /// Returns whether it got any.
    fn take_ids(&mut self, at: usize) -> Result<bool, String> {
        let (node, mut checker) = (&mut self.nodes[at], self.checker.borrow_mut());
        let mut has_any = false;
        for _ in 0..self.random.u8(1..4) {
            let Some(ids) = node.process.ids.take(self.random.u64(1..5)) else { continue };
            checker.issued(ids, &mut node.process.last_id)?;
            has_any = true;
        }
        node.count_on_flash().map_or(Ok(()), |value| checker.counted_on_flash(at, value))?;
        if node.has_lost_power() {
            self.tally.power_cuts += 1;
            node.crash();
        }
        Ok(has_any)
    }

    fn trade(&mut self, at: usize, may_order: bool) {
        let pending = &mut self.nodes[at].process.order;
        if pending.is_none() && may_order {
            self.orders += 1;
            *pending = Some(Order::random(self.orders, &mut self.random));
        }
        let Some(order) = *pending else { return };
        let (shop, checker, clock) =
            (self.shop.clone(), self.checker.clone(), self.server_clock.clone());
        let serve = move || {
            checker.borrow_mut().served(order, shop.borrow_mut().serve(order, clock.read()))
        };
        pending.take_if(|_| self.network.call(serve).is_some());
    }

    /// No process is restarted for it: each must recover from whatever state it is in.
    fn heal(&mut self) -> Verdict {
        self.leases.calm_the_network();
        for (at, node) in self.nodes.iter_mut().enumerate() {
            node.clock.set_right(self.now);
            if let Storage::Flash(chip) = &node.storage {
                chip.power_on(None);
                require(node.count_on_flash().is_some(), || format!("node {at} cannot count"))?;
            }
        }
        self.server_clock.set_right(self.now);
        (0..self.nodes.len()).for_each(|at| self.trade(at, false));
        // For those that may not lead the clock, until it has passed every window.
        self.pass(3_600_000);
        // There are too few worker ids for all at once, so those that hold one go first.
        let mut in_turn = Vec::from_iter(0..self.nodes.len());
        in_turn.sort_by_key(|&at| !self.nodes[at].process.ids.holds_a_worker_id());
        for at in in_turn {
            let mut has_ids = false;
            for _ in 0..5 {
                self.pass(10);
                has_ids |= self.take_ids(at)?;
            }
            require(has_ids, || format!("node {at} gets no ids"))?;
            self.nodes[at].process.ids.release();
        }
        let mut shop = self.shop.borrow_mut();
        shop.store.set_time(self.now);
        let is_settled =
            STOCKS.iter().all(|name| shop.store.stock(name).unwrap().unwrap().reserved() == 0);
        require(is_settled, || "units are still reserved".into())?;
        self.checker.borrow_mut().audit(&mut shop)
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.faults += other.faults;
        self.power_cuts += other.power_cuts;
        self.leases_lost += other.leases_lost;
        self.ids += other.ids;
        self.holds_completed += other.holds_completed;
        self.operator_steps += other.operator_steps;
        self.operator_kills += other.operator_kills;
        self.sales += other.sales;
        self.failed_commits += other.failed_commits;
        self.units_sold_offline += other.units_sold_offline;
        self.messages_refused += other.messages_refused;
        self.wipes += other.wipes;
        self.write_offs += other.write_offs;
        self.restores += other.restores;
        self.shortfall += other.shortfall;
        self.surplus += other.surplus;
    }
}
