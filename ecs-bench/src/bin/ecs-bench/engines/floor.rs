//! Plain vectors, laid out ideally for whichever workload is running. It is a
//! physical limit and not a library: it has no stable or checked handles.

use crate::data::*;
use crate::plan::Columns;
use crate::{Area, Engine, Setup, WorkloadId, WorkloadId::*};

pub(crate) struct Floor {
    setup: Setup,
    columns: Columns,
    /// Each entity's cell, until `end_frame` turns it into `starts`.
    cells: Vec<u32>,
    /// Cell `c` owns the rows `starts[c]..starts[c + 1]`.
    starts: Vec<u32>,
    /// Positions that have no velocity.
    still: Vec<Position>,
    lit: Vec<Position>,
    lights: Vec<Light>,
    tag_bits: Vec<u64>,
}

impl Floor {
    /// Keeps only these rows, in this order.
    fn rearrange(&mut self, rows: &[usize]) {
        fn pick<T: Copy>(column: &mut Vec<T>, rows: &[usize]) {
            *column = rows.iter().map(|&row| column[row]).collect();
        }
        pick(&mut self.columns.position, rows);
        pick(&mut self.columns.velocity, rows);
        pick(&mut self.columns.mesh, rows);
        if !self.cells.is_empty() {
            pick(&mut self.cells, rows);
        }
    }

    fn index_cells(&mut self) {
        let cells = std::mem::take(&mut self.cells);
        let start = |cell| cells.partition_point(|&c| c < cell) as u32;
        self.starts = (0..=self.setup.cells).map(start).collect();
    }
}

impl Engine for Floor {
    const NAME: &'static str = "floor";
    type Handle = u32;

    fn supports(workload: WorkloadId) -> bool {
        !matches!(workload, SpawnScattered | AddRemove | ChurnYoung | ChurnRandom | Unload)
    }

    fn new(setup: Setup) -> Self {
        Floor {
            setup,
            columns: Columns::default(),
            cells: Vec::new(),
            starts: Vec::new(),
            still: Vec::new(),
            lit: Vec::new(),
            lights: Vec::new(),
            tag_bits: Vec::new(),
        }
    }

    fn end_frame(&mut self) {
        if matches!(self.setup.workload, Spawn | FrameBySize) {
            self.index_cells();
        }
    }

    fn spawn(&mut self, bodies: Bodies, out: &mut Vec<u32>) {
        for (p, v, m) in bodies.rows() {
            out.push(self.columns.position.len() as u32);
            self.columns.position.push(p);
            self.columns.velocity.push(v);
            self.columns.mesh.push(m);
        }
        if self.setup.workload == ToggleTag {
            self.tag_bits.resize(self.columns.position.len().div_ceil(64), 0);
        }
    }

    fn spawn_in_cells(&mut self, bodies: Bodies, cells: &[u32], out: &mut Vec<u32>) {
        self.spawn(bodies, out);
        self.cells.extend_from_slice(cells);
    }

    fn spawn_batch(&mut self, bodies: Bodies) {
        self.columns.position.extend_from_slice(bodies.position);
        self.columns.velocity.extend_from_slice(bodies.velocity);
        self.columns.mesh.extend_from_slice(bodies.mesh);
    }

    fn spawn_mixed(&mut self, rows: &[Mixed]) {
        for row in rows {
            if let Some(velocity) = row.velocity {
                self.columns.position.push(row.position);
                self.columns.velocity.push(velocity);
            } else {
                self.still.push(row.position);
            }
        }
    }

    /// Only ageing gets here, once, and never on the clock.
    fn despawn(&mut self, handles: &[u32]) {
        if self.setup.workload == Lookup {
            return; // Leave the holes, so that a handle is still a row number.
        }
        let mut alive = vec![true; self.columns.position.len()];
        handles.iter().for_each(|&h| alive[h as usize] = false);
        let mut rows: Vec<usize> = (0..alive.len()).filter(|&row| alive[row]).collect();
        rows.sort_by_key(|&row| self.cells.get(row));
        self.rearrange(&rows);
        self.index_cells();
    }

    fn select(&mut self, area: &Area) -> u64 {
        let mut sum = 0;
        for &cell in area.cells() {
            let rows = self.starts[cell as usize] as usize..self.starts[cell as usize + 1] as usize;
            let visible = self.columns.position[rows.clone()].iter().zip(&self.columns.mesh[rows]);
            sum += visible.map(|(p, m)| digest_visible(p, m)).sum::<u64>();
        }
        sum
    }

    fn integrate(&mut self) {
        advance_all(&mut self.columns.position, &self.columns.velocity);
    }

    fn integrate_heavy(&mut self) {
        let Columns { position, velocity, .. } = &mut self.columns;
        let share = position.len().div_ceil(self.setup.workload.threads());
        std::thread::scope(|scope| {
            for (p, v) in position.chunks_mut(share).zip(velocity.chunks(share)) {
                scope.spawn(move || p.iter_mut().zip(v).for_each(|(p, v)| heavy(p, v)));
            }
        });
    }

    fn lookup(&mut self, handles: &[u32]) -> u64 {
        handles.iter().map(|&h| digest_position(&self.columns.position[h as usize])).sum()
    }

    fn add_lights(&mut self, handles: &[u32], lights: &[Light]) {
        self.lit.extend(handles.iter().map(|&h| self.columns.position[h as usize]));
        self.lights.extend_from_slice(lights);
    }

    fn sum_lights(&mut self) -> u64 {
        self.lit.iter().zip(&self.lights).map(|(p, l)| digest_light(p, l)).sum()
    }

    fn set_tag(&mut self, handles: &[u32]) {
        handles.iter().for_each(|&h| self.tag_bits[h as usize / 64] |= 1 << (h % 64));
    }

    fn clear_tag(&mut self, handles: &[u32]) {
        handles.iter().for_each(|&h| self.tag_bits[h as usize / 64] &= !(1 << (h % 64)));
    }

    fn sum_bodies(&mut self) -> u64 {
        self.columns.bodies().rows().map(|(p, v, m)| digest_body(&p, &v, &m)).sum()
    }

    fn sum_positions(&mut self) -> u64 {
        self.columns.position.iter().chain(&self.still).map(digest_position).sum()
    }

    fn sum_tagged(&mut self) -> u64 {
        let rows = self.columns.position.iter().enumerate();
        let tagged = rows.filter(|(row, _)| self.tag_bits[row / 64] >> (row % 64) & 1 == 1);
        tagged.map(|(_, p)| digest_position(p)).sum()
    }
}
