//! Eids that arrive below newer ones, against a sorted map. Pools and a bitset follow each shift.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ecs_core::raw::{Bits, PAGE, Shift, page_of, publish};
use ecs_core::{Index, Pool};
use ecs_eid::Eid;
use ecs_eid::raw::Column;
use fastrand::Rng;

/// Each pool has a value for one eid in so many, which gives it spread, packed or sparse pages.
const STRIDES: [u64; 4] = [1, 2, 9, 100];

/// A column, with pools that hold the eid of each index.
struct Table {
    column: Column,
    pools: [Pool<u64>; 4],
    odd: Bits,
    live: BTreeSet<u64>,
    /// The dead eids whose indexes are held.
    held: BTreeSet<u64>,
}

/// A page's version, and the indexes and addresses of its values.
type PageState = (u64, Vec<(u32, *const u64)>);

fn eid(number: u64) -> Eid {
    Eid::new(number).unwrap()
}

impl Table {
    fn new() -> Table {
        let (pools, odd, live, held) = Default::default();
        Table { column: Column::new(Eid::MIN), pools, odd, live, held }
    }

    /// `count` entities, with every second eid and no hole.
    fn of_even_eids(count: u64) -> Table {
        let mut table = Table::new();
        (0..count).for_each(|_| table.spawn(1, 1));
        table
    }

    fn index(&self, eid: u64) -> u32 {
        self.column.any_index_of(eid).unwrap()
    }

    fn fill(&mut self, eid: u64) {
        let index = self.index(eid);
        for (pool, _) in
            self.pools.iter_mut().zip(STRIDES).filter(|pair| eid.is_multiple_of(pair.1))
        {
            assert_eq!(pool.insert(Index::new(index).unwrap(), eid), None);
        }
        assert!(!self.odd.contains(index) && self.live.insert(eid));
        if eid % 2 == 1 {
            self.odd.insert(index);
        }
    }

    fn spawn(&mut self, skipped: u64, count: u32) {
        let first = self.column.next().get() + skipped;
        self.column.push_run(eid(first), count);
        (first..first + u64::from(count)).for_each(|eid| self.fill(eid));
    }

    /// Its values stay, as they do in a world.
    fn kill(&mut self, eid: u64, holds: bool) {
        let index = self.index(eid);
        self.live.remove(&eid);
        self.column.space_mut().kill(index);
        if holds {
            self.column.space_mut().hold(index);
            self.held.insert(eid);
        }
    }

    /// Inserts those of the ascending `eids` that can be.
    fn insert(&mut self, eids: impl IntoIterator<Item = u64>) -> Shift {
        let (mut runs, next) = (Vec::<Range<u64>>::new(), self.column.next().get());
        for eid in eids.into_iter().filter(|&e| e < next && self.column.any_index_of(e).is_none()) {
            match runs.last_mut() {
                Some(run) if run.end == eid => run.end += 1,
                _ => runs.push(eid..eid + 1),
            }
        }
        let shift = self.column.insert(&runs);
        self.pools.iter_mut().for_each(|pool| pool.shift(&shift));
        self.odd.shift(&shift);
        let opened = self.column.space().unloaded().clone();
        self.column.space_mut().reload(&opened);
        runs.into_iter().flatten().for_each(|eid| self.fill(eid));
        shift
    }

    fn update(&mut self, is_complete: bool) {
        let apply = |step| {
            self.odd.rearrange(&step);
            let step = publish(step);
            self.pools.iter_mut().for_each(|pool| pool.rearrange(&step));
        };
        if is_complete {
            self.column.compact(apply);
            self.held.clear();
        } else {
            self.column.update(apply);
        }
    }

    fn check(&self) {
        let (column, live) = (&self.column, self.column.space().live());
        column.check();
        self.odd.check();
        assert!(live.iter().map(|index| column.eid_at(index).get()).eq(self.live.iter().copied()));
        assert!(self.held.iter().all(|&eid| column.any_index_of(eid).is_some()));
        assert!(live.iter().all(|at| self.odd.contains(at) == (column.eid_at(at).get() % 2 == 1)));
        for (pool, stride) in self.pools.iter().zip(STRIDES) {
            pool.raw().check();
            assert!(pool.iter().all(|(at, &eid)| column.any_index_of(eid) == Some(at.get())));
            let count = pool.iter().filter(|(at, _)| live.contains(at.get())).count();
            assert_eq!(count, self.live.iter().filter(|&eid| eid % stride == 0).count());
        }
    }

    /// The state of each page, by pool and page.
    fn pages(&self) -> BTreeMap<(usize, usize), PageState> {
        let mut pages = BTreeMap::new();
        for (at, pool) in self.pools.iter().enumerate() {
            for page in 0..page_of(self.column.space().top()) + 50 {
                pages.insert((at, page), (pool.raw().page_version(page), Vec::new()));
            }
            for (index, value) in pool.iter() {
                let page = pages.get_mut(&(at, page_of(index.get()))).unwrap();
                page.1.push((index.get(), std::ptr::from_ref(value)));
            }
        }
        pages
    }
}

/// How many indexes a shift moves one by one.
fn copied(shift: &Shift) -> usize {
    let kept = shift.windows.iter().flat_map(|window| window.kept());
    kept.filter(|(from, to)| from.start != *to).map(|(from, _)| from.len()).sum()
}

/// One of the ranges, and then a number in it.
fn draw(rng: &mut Rng, ranges: &[Range<u64>]) -> u64 {
    let range = ranges[rng.u32(..ranges.len() as u32) as usize].clone();
    rng.u64(range)
}

fn random_step(table: &mut Table, rng: &mut Rng, reached: &mut BTreeSet<&str>) {
    let next = table.column.next().get();
    let near = table.live.iter().nth(rng.u64(..=table.live.len() as u64) as usize);
    let from = near.unwrap_or(&next).saturating_sub(draw(rng, &[0..3, 0..3000])).max(1);
    let count = draw(rng, &[1..4, 1..100, 1..5000]) as usize;
    let stride = draw(rng, &[1..2, 1..2, 2..5, 5..100, 100..9000]) as usize;
    match rng.u32(..16) {
        0..4 => {
            let (skipped, len) = (draw(rng, &[0..3, 1..200, 1..3000]), draw(rng, &[1..3, 1..900]));
            for _ in 0..count.div_ceil(len as usize).min(4_000_000 / (skipped as usize + 1) / 100) {
                table.spawn(skipped, len as u32);
            }
        }
        4..7 => {
            let doomed =
                Vec::from_iter(table.live.range(from..).step_by(stride).take(count).copied());
            let holds = rng.u32(..4) == 0;
            doomed.into_iter().for_each(|eid| table.kill(eid, holds));
        }
        7..9 => table.update(rng.u32(..3) == 0),
        9 => table.column.skip_to(eid(next + draw(rng, &[1..70, 1..3000]))),
        _ => {
            let (before, top) = (table.pages(), table.column.space().top());
            let shift = table.insert((from..next).step_by(stride).take(count));
            for (key, (version, values)) in table.pages() {
                let Some(old) = before.get(&key) else { continue };
                assert!(version > old.0 || version == old.0 && values == old.1, "{key:?}");
            }
            let kept = || shift.windows.iter().flat_map(|window| window.kept());
            let states = [
                ("new pages in one place", shift.new_pages.moves().len() == 1),
                ("new pages in several places", shift.new_pages.moves().len() > 1),
                (
                    "several pages in one place",
                    shift.new_pages.count() > shift.new_pages.moves().len(),
                ),
                ("several windows", shift.windows.len() > 1),
                ("a move down", kept().any(|(from, to)| to < from.start)),
                ("holes sufficed", copied(&shift) > 0 && table.column.space().top() == top),
                ("the top fell", table.column.space().top() < top),
            ];
            reached.extend(states.iter().filter(|state| state.1).map(|state| state.0));
        }
    }
}

#[test]
fn a_column_and_its_pools_agree_with_a_map_as_eids_arrive_anywhere() {
    let (mut reached, cases) = (BTreeSet::new(), if cfg!(miri) { 0 } else { 40 });
    let cases = std::env::var("ECS_MODEL_CASES").map_or(cases, |text| text.parse().unwrap());
    for seed in 0..cases {
        let mut rng = Rng::with_seed(seed);
        let mut table = Table::of_even_eids(draw(&mut rng, &[0..1, 0..20_000]));
        for _ in 0..50 {
            random_step(&mut table, &mut rng, &mut reached);
            table.check();
        }
    }
    assert!(cases < 40 || reached.len() == 7, "reached only {reached:?}");
}

#[test]
#[cfg_attr(miri, ignore = "many entities")]
fn an_eid_takes_the_nearest_hole_above_it() {
    let mut table = Table::of_even_eids(20_000);
    table.kill(2400, false);
    let shift = table.insert([2001]);
    assert_eq!((shift.new_pages.count(), copied(&shift)), (0, 199));
    table.check();
}

#[test]
#[cfg_attr(miri, ignore = "many entities")]
fn without_a_hole_nearby_whole_pages_move_and_the_rest_of_the_new_one_serves_the_neighbours() {
    let mut table = Table::of_even_eids(100_000);
    let address = |table: &Table| table.pools[0].raw().get(table.index(150_000));
    let (before, shift) = (address(&table), table.insert([5001]));
    assert!(shift.new_pages.count() == 1 && copied(&shift) < PAGE as usize + 64);
    assert_eq!(address(&table), before);
    for eid in (3001..6001).step_by(100) {
        assert_eq!(table.insert([eid]).new_pages.count(), 0);
    }
    table.check();
}

#[test]
#[cfg_attr(miri, ignore = "millions of entities")]
fn no_page_is_inserted_when_indexes_are_scarce() {
    let mut column = Column::new(Eid::MIN);
    column.push_run(eid(10), Index::LIMIT - PAGE - 1);
    let late = column.next().get() + 1;
    column.push_run(eid(late), 1);
    column.space_mut().kill(5000);
    let shift = column.insert(std::slice::from_ref(&(5..6)));
    assert_eq!((shift.new_pages.count(), copied(&shift)), (0, 5000));
}
