//! A device that sells lent stock through power cuts, while its messages are lost, repeated and late.

use fastrand::Rng;
use tallymark_core::{
    CounterStore, Outcome, Reply, Request, StockOp, StoreError, Transaction, lending::SyncError,
};
use tallymark_flash::{FlashError, FlashStore};

use super::{
    Tally,
    boards::{BOARDS, Driver},
    count,
};
use crate::{
    device::Failure,
    lender::{CREDENTIAL, Lender, UNITS, figures},
};

const STOCKS: [&str; 2] = ["coffee", "sixteen-letters!"];

type Kiosk<const WORD: usize, const PAGE: usize> =
    FlashStore<Driver<1, WORD, PAGE>, 1, 16, 0, 0, 2, 2>;

#[derive(Default)]
struct World {
    lender: Lender,
    random: Rng,
    reports: Vec<Vec<u8>>,
    answers: Vec<Vec<u8>>,
    on_the_web: [u64; 2],
    on_the_device: [u64; 2],
    /// The stock and the units of the sale that was under way at the cut.
    in_doubt: Option<(usize, u64)>,
    tally: Tally,
}

impl World {
    fn boot<const W: usize, const P: usize>(
        &mut self,
        kiosk: &mut Kiosk<W, P>,
    ) -> Result<(), Failure> {
        match kiosk.provision() {
            Ok(()) | Err(FlashError::AlreadyProvisioned) => {}
            Err(error) => return Err(error),
        }
        kiosk.set_up_lending(self.random.u64(1..u64::MAX))?;
        if let Some((at, units)) = self.in_doubt.take() {
            let has_happened = read(kiosk, at)[2] != self.on_the_device[at];
            self.on_the_device[at] += if has_happened { units } else { 0 };
        }
        Ok(())
    }

    fn step<const W: usize, const P: usize>(
        &mut self,
        kiosk: &mut Kiosk<W, P>,
    ) -> Result<(), Failure> {
        for (at, stock) in STOCKS.into_iter().enumerate() {
            let [available, _, sold] = read(kiosk, at);
            assert_eq!(sold, self.on_the_device[at], "a sale was lost");
            let elsewhere = self.lender.figures(stock)[0] + self.on_the_web[at];
            assert!(available + sold + elsewhere <= UNITS, "a unit is for sale twice");
        }
        let (at, units, age) =
            (self.random.usize(..2), self.random.u64(1..5), self.random.usize(..4));
        match self.random.u8(..10) {
            0 => self.lender.allot(STOCKS[at], self.random.u64(..40)),
            1 => self.on_the_web[at] += self.lender.sell(STOCKS[at], units),
            2 | 3 => self.reports.push(report(kiosk)?),
            4 | 5 => self
                .answers
                .extend(self.reports.iter().nth_back(age).map(|it| self.lender.answer(it))),
            6..=8 => {
                let Some(answer) = self.answers.iter().nth_back(age) else { return Ok(()) };
                accept(kiosk, answer)
                    .inspect_err(|_| count(&mut self.tally, "cut in an accept"))?;
            }
            _ if read(kiosk, at)[0] < units => {}
            _ => {
                let sale = [StockOp::Reserve(units), StockOp::Complete(units)]
                    .map(|op| Request::stock(STOCKS[at], op));
                self.in_doubt = Some((at, units));
                match kiosk.transaction(
                    Transaction::new(&sale),
                    &mut [Reply::new(Outcome::Done, false); 2],
                ) {
                    Ok(()) => {
                        (self.in_doubt, self.on_the_device[at]) =
                            (None, self.on_the_device[at] + units)
                    }
                    Err(error) => match error.cause {
                        StoreError::Store(failure) => return Err(failure),
                        refusal => panic!("{refusal:?}"),
                    },
                }
                count(&mut self.tally, "sale");
            }
        }
        Ok(())
    }

    /// Takes all units back, and finds each of them.
    fn close<const W: usize, const P: usize>(&mut self, kiosk: &mut Kiosk<W, P>) {
        assert!(!self.lender.account.is_stopped, "the books have differed");
        STOCKS.iter().for_each(|name| self.lender.allot(name, 0));
        for _ in 0..2 {
            let answer = self.lender.answer(&report(kiosk).unwrap());
            accept(kiosk, &answer).unwrap();
        }
        for (at, sold) in self.on_the_device.into_iter().enumerate() {
            assert_eq!(
                self.lender.figures(STOCKS[at]),
                [UNITS - self.on_the_web[at] - sold, 0, sold]
            );
        }
    }
}

fn read<const W: usize, const P: usize>(kiosk: &mut Kiosk<W, P>, at: usize) -> [u64; 3] {
    figures(kiosk.stock(STOCKS[at]).unwrap().unwrap_or_default())
}

fn report<const W: usize, const P: usize>(kiosk: &mut Kiosk<W, P>) -> Result<Vec<u8>, Failure> {
    kiosk.report(&CREDENTIAL, &mut [0; 200]).map(Vec::from).map_err(failure)
}

fn accept<const W: usize, const P: usize>(
    kiosk: &mut Kiosk<W, P>,
    answer: &[u8],
) -> Result<(), Failure> {
    kiosk
        .accept(&CREDENTIAL, answer, |name, why| panic!("{name}: {why}"))
        .map(drop)
        .map_err(failure)
}

fn failure(error: SyncError<Failure>) -> Failure {
    match error {
        SyncError::Store(failure) => failure,
        other => panic!("{other:?}"),
    }
}

/// On each board with this geometry.
fn live<const WORD: usize, const PAGE: usize>() {
    let boards = BOARDS.iter().filter(|it| (it.word, it.page) == (WORD as u32, PAGE as u32));
    assert!(boards.clone().count() > 0);
    for (seed, board) in (0..).zip(boards) {
        let len = Kiosk::<WORD, PAGE>::MIN_REGION_LEN;
        let hardware = (board.make)(len);
        let open = || Kiosk::<WORD, PAGE>::new(hardware.driver(), 0..len).unwrap();
        let lender = Lender::with(&STOCKS.map(|name| (name, 20)));
        let mut world = World { lender, random: Rng::with_seed(seed), ..World::default() };
        for _ in 0..120 {
            match world.random.bool() {
                true => hardware.state().power_on_for_calls(world.random.u32(..50)),
                false => hardware.state().power_on(Some(world.random.usize(..len as usize))),
            }
            let kiosk = &mut open();
            let cut =
                world.boot(kiosk).and_then(|()| (0..10_000).try_for_each(|_| world.step(kiosk)));
            assert!(cut.is_err() && hardware.state().is_off, "{}: {cut:?}", board.name);
        }
        hardware.state().power_on(None);
        let kiosk = &mut open();
        world.boot(kiosk).unwrap();
        world.close(kiosk);
        assert!(
            world.tally["cut in an accept"] > 20 && world.tally["sale"] > 20,
            "{:?}",
            world.tally
        );
    }
}

#[test]
fn no_cut_sells_a_lent_unit_twice_or_loses_one() {
    live::<1, 4096>();
    live::<8, 2048>();
    live::<32, 2048>();
    live::<4, 256>();
}
