//! A second kind of world, whose faults are an operator's steps. The stores, the pool, `import`,
//! `restore` and `move_store` are the real code.

mod books;
mod operator;
mod site;

use std::{rc::Rc, sync::atomic::Ordering::Relaxed};

use tallymark_core::{Config, Generator, Layout, UnixMillis};

use self::{
    books::Books,
    operator::Operator,
    site::{Site, Time},
};
use crate::{
    Sabotage, Tally,
    checker::{Verdict, require},
    clock::WrongClock,
    leases::Leases,
    network::Network,
    node::Ids,
    world::{LAYOUTS, START},
};

const STEPS: u32 = 3000;

struct World {
    random: fastrand::Rng,
    sabotage: Option<Sabotage>,
    layout: Layout,
    now: UnixMillis,
    /// How far ahead every clock is, the stores' too.
    ahead_ms: u64,
    store_clock: Time,
    leases: Leases,
    /// Where the operator has pointed the fleet. Clients follow when they restart.
    site: Site,
    clients: Vec<Client>,
    operator: Operator,
    books: Books,
    tally: Tally,
}

struct Client {
    site: Site,
    clock: WrongClock,
    ids: Box<dyn Ids>,
}

/// Runs one such world, first with mishaps and then without. The same seed gives the same run.
pub fn run_operated(seed: u64, sabotage: Option<Sabotage>) -> Result<Tally, String> {
    let mut world = World::new(seed, sabotage);
    for step in 0..STEPS {
        world.step().map_err(|why| format!("seed {seed}, operated, step {step}: {why}"))?;
    }
    world.heal().map_err(|why| format!("seed {seed}, once the operator had finished: {why}"))?;
    Ok(Tally { ids: world.books.ids.len() as u64, ..world.tally })
}

impl World {
    fn new(seed: u64, sabotage: Option<Sabotage>) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let (layout, store_clock) = (LAYOUTS[0].parse().unwrap(), Time::new(START.0.into()));
        let mut site = Site::new(&store_clock, sabotage);
        site.start_server(layout, true);
        let leases = Leases::new(site.pool(), Rc::new(Network::new(random.fork())));
        let mut world = Self {
            random,
            sabotage,
            layout,
            now: START,
            ahead_ms: 0,
            store_clock,
            leases,
            site,
            clients: Vec::new(),
            operator: Operator::default(),
            books: Books::default(),
            tally: Tally::default(),
        };
        books::stock_up(&mut world.site.store());
        world.clients = Vec::from([(); 3].map(|()| world.new_client()));
        world
    }

    fn new_client(&self) -> Client {
        let (clock, leases) = (WrongClock::at(self.shown()), self.leases.on(self.site.pool()));
        let ids = Generator::<_, _>::new(Config::new(self.layout), clock.clone(), leases).unwrap();
        Client { site: self.site.clone(), clock, ids: Box::new(ids) }
    }

    fn shown(&self) -> UnixMillis {
        self.now.plus(self.ahead_ms)
    }

    fn step(&mut self) -> Verdict {
        let (ms, at) = (self.random.u64(..16), self.random.usize(..self.clients.len()));
        self.pass(ms);
        match self.random.u8(..100) {
            0..2 => self.operate()?,
            2..6 => self.clients[at] = self.new_client(),
            6 => self.clients[at].ids.release(),
            7 => self.clients[at].clock.spoil(&mut self.random, 3000),
            8..30 => drop(self.books.sell(&mut self.clients[at].site.store())?),
            _ => drop(self.take_ids(at)?),
        }
        Ok(())
    }

    fn pass(&mut self, ms: u64) {
        self.now = self.now.plus(ms);
        self.store_clock.store(self.shown().0, Relaxed);
        self.clients.iter().for_each(|client| client.clock.pass(ms));
    }

    /// Every machine restarts with the new time.
    fn set_clocks_ahead(&mut self, ms: u64) {
        self.ahead_ms = ms;
        self.pass(0);
        self.clients = self.clients.iter().map(|_| self.new_client()).collect();
    }

    /// Returns whether it got any.
    fn take_ids(&mut self, at: usize) -> Result<bool, String> {
        let Some(ids) = self.clients[at].ids.take(self.random.u64(1..5)) else { return Ok(false) };
        self.books.issued(ids).map(|()| true)
    }

    fn heal(&mut self) -> Verdict {
        self.leases.calm_the_network();
        self.finish_operating()?;
        // At last the time comes that a wrong clock once showed.
        let later = self.operator.wrong_time.map_or(0, |time| time.0 - self.now.0);
        for ahead_ms in [0, later] {
            self.pass(5000);
            self.set_clocks_ahead(ahead_ms);
            for at in 0..self.clients.len() {
                let mut has_ids = false;
                for _ in 0..100 {
                    self.pass(1);
                    has_ids |= self.take_ids(at)?;
                }
                require(has_ids, || format!("client {at} gets no ids"))?;
                self.clients[at].ids.release();
            }
        }
        require(self.books.sell(&mut self.site.store())?, || "the store sells nothing".into())
    }
}
