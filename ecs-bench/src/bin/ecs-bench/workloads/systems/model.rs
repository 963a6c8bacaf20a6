//! The same game without any library: a list of values for each kind and type.

use std::any::{Any, TypeId};
use std::collections::HashMap;

use super::game::*;

type Columns = HashMap<TypeId, Box<dyn Any>>;

#[derive(Default)]
pub(super) struct Model {
    kinds: HashMap<TypeId, Columns>,
    systems: Vec<fn(&mut Columns) -> Option<()>>,
}

fn column<T: Part>(columns: &mut Columns) -> Option<&mut Vec<T>> {
    columns.get_mut(&TypeId::of::<T>())?.downcast_mut()
}

fn push<T: Part>(columns: &mut Columns, value: f32) {
    columns.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(Vec::<T>::new()));
    column(columns).unwrap().push(T::of(value));
}

impl Game for Model {
    fn spawn<A: Part, B: Part>(&mut self, value: f32, is_alive: bool) {
        let pushes = [
            push::<A>,
            push::<B>,
            push::<Pos>,
            push::<Vel>,
            push::<Age>,
            push::<Health>,
            push::<Glow>,
        ];
        let columns = self.kinds.entry(TypeId::of::<A>()).or_default();
        pushes[..if is_alive { 7 } else { 5 }].iter().for_each(|push| push(columns, value));
    }

    fn add_1<W: Part>(&mut self) {
        self.systems.push(|columns| {
            column::<W>(columns).map(|all| all.iter_mut().for_each(|w| work(w, [])))
        });
    }

    fn add_2<W: Part, A: Part>(&mut self) {
        self.systems.push(|columns| {
            let read = column::<A>(columns)?.clone();
            column::<W>(columns)?.iter_mut().zip(read).for_each(|(w, a)| work(w, [a.floats()]));
            Some(())
        });
    }

    fn add_3<W: Part, A: Part, B: Part>(&mut self) {
        self.systems.push(|columns| {
            let read = column::<A>(columns)?.clone().into_iter().zip(column::<B>(columns)?.clone());
            column::<W>(columns)?
                .iter_mut()
                .zip(read)
                .for_each(|(w, (a, b))| work(w, [a.floats(), b.floats()]));
            Some(())
        });
    }

    fn run(&mut self, frames: usize) {
        for system in (0..frames).flat_map(|_| &self.systems) {
            self.kinds.values_mut().for_each(|columns| _ = system(columns));
        }
    }

    fn total<T: Part>(&mut self) -> u64 {
        let values = self.kinds.values_mut().filter_map(column::<T>).flatten();
        values.map(|value| digest(value)).fold(0, u64::wrapping_add)
    }
}
