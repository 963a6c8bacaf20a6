//! Varint groups against the linked index that they replaced, in an aged world. Both have dropped
//! their dead, and list the ids of the nine cells at each step of the camera.

use ecs_bench::{Sample, Sampler, Workload, chain, time_read_only};
use ecs_group::Groups;

use super::linked::LinkedGroups;
use super::{M, Start, sized};
use crate::plan::{Plan, WorkloadId};

pub(super) fn all() -> [Workload; 2] {
    [workload::<false>("design_streamed"), workload::<true>("design_scattered")]
}

fn workload<const SCATTERED: bool>(name: &'static str) -> Workload {
    let ways: &[(_, Start)] = &[("ecs", varint::<SCATTERED>), ("linked", linked::<SCATTERED>)];
    sized(name, &[M], ways, |size| plain::<SCATTERED>(size))
}

/// The plan, and which ids are live. An id is a place in spawn order, plus one.
fn world(size: usize, is_scattered: bool) -> (Plan, impl Fn(u64) -> bool) {
    let workload =
        if is_scattered { WorkloadId::SelectScattered } else { WorkloadId::SelectStreamed };
    let plan = Plan::new(workload, size);
    let mut live = vec![false; plan.cells.len()];
    plan.pool.iter().for_each(|&place| live[place as usize] = true);
    (plan, move |id: u64| live[id as usize - 1])
}

#[inline(always)]
fn digest(id: u64) -> u64 {
    id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32
}

fn sampler(
    plan: Plan,
    bytes: usize,
    mut sum: impl FnMut(u32) -> u64 + 'static,
) -> Sampler<'static> {
    let populations = plan.populations();
    let cells: Vec<u32> = plan.path.iter().flat_map(|area| area.cells()).copied().collect();
    let members: usize = cells.iter().map(|&cell| populations[cell as usize]).sum();
    Box::new(move |round| {
        let (ns, checksum) =
            time_read_only(round.steps, || cells.iter().fold(0, |all, &c| chain(all, sum(c))));
        let figures = vec![
            ("ns/member", ns / members as f64),
            ("bytes/member", bytes as f64 / plan.size as f64),
        ];
        Sample { figures, checksum }
    })
}

fn varint<const SCATTERED: bool>(size: usize) -> Sampler<'static> {
    let ((plan, is_live), mut groups) = (world(size, SCATTERED), Groups::new());
    (1..).zip(&plan.cells).for_each(|(id, &cell)| _ = groups.insert(cell, id, &|_| true));
    groups.prune(&is_live);
    groups.shrink_to_fit();
    sampler(plan, groups.heap_bytes(), move |cell| {
        let mut sum = 0;
        if let Some(group) = groups.get(cell) {
            group.for_each_run(|first, count| {
                sum += (first..first + count).map(digest).sum::<u64>()
            });
        }
        sum
    })
}

fn linked<const SCATTERED: bool>(size: usize) -> Sampler<'static> {
    let ((plan, is_live), mut groups) = (world(size, SCATTERED), LinkedGroups::default());
    (1..).zip(&plan.cells).for_each(|(id, &cell)| groups.add(cell, id));
    groups.retain(is_live);
    sampler(plan, groups.shrunk_bytes(), move |cell| {
        let mut sum = 0;
        groups.traverse(cell, |id| sum += digest(id));
        sum
    })
}

fn plain<const SCATTERED: bool>(size: usize) -> Sampler<'static> {
    let (plan, _) = world(size, SCATTERED);
    let mut sums = vec![0; plan.populations().len()];
    plan.pool
        .iter()
        .for_each(|&at| sums[plan.cells[at as usize] as usize] += digest(u64::from(at) + 1));
    sampler(plan, 0, move |cell| sums[cell as usize])
}
