use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

/// Loses requests and replies, and delivers requests again later.
pub struct Network {
    random: RefCell<fastrand::Rng>,
    /// Of 100 calls.
    pub trouble: Cell<u8>,
    pub faults: Cell<u64>,
    strays: RefCell<Vec<Rc<dyn Fn()>>>,
}

impl Network {
    pub fn new(mut random: fastrand::Rng) -> Self {
        let trouble = random.u8(1..40).into();
        Self { random: random.into(), trouble, faults: 0.into(), strays: RefCell::default() }
    }

    /// The reply, if one comes.
    pub fn call<T>(&self, serve: impl Fn() -> T + 'static) -> Option<T> {
        let mut random = self.random.borrow_mut();
        if random.u8(..100) >= self.trouble.get() {
            return Some(serve());
        }
        self.faults.update(|faults| faults + 1);
        let (arrives, is_answered, strays) = (random.bool(), random.bool(), random.bool());
        let reply = arrives.then(&serve).filter(|_| is_answered && strays);
        if strays {
            self.strays.borrow_mut().push(Rc::new(move || drop(serve())));
        }
        reply
    }

    /// Delivers one of the requests that are still on their way, if there is any.
    pub fn deliver_a_stray(&self) {
        let mut strays = self.strays.borrow_mut();
        if let Some(at) = self.random.borrow_mut().choice(0..strays.len()) {
            strays.swap_remove(at)();
        }
    }
}
