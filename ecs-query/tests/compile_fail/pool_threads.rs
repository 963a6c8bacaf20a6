use std::rc::Rc;

use ecs_core::Pool;

fn send(_: impl Send) {}

fn main() {
    let mut pool = Pool::<Rc<u8>>::new();
    send(pool.iter());
    send(pool.iter_mut());
}
