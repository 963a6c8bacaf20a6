//! Components, and the per-entity kernels that every engine must apply.
//!
//! A pass adds its `digest_*` values into a `u64`. Each digest fits in 32 bits,
//! so the sum cannot overflow and does not depend on the order of the visit.

macro_rules! components {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "flecs", derive(flecs_ecs::macros::Component))]
        #[repr(C)]
        $item
    )*};
}

components! {
    pub(crate) struct Position(pub(crate) [f32; 3]);
    pub(crate) struct Velocity(pub(crate) [f32; 3]);
    pub(crate) struct Mesh(pub(crate) u32);
    pub(crate) struct Health(pub(crate) f32);
    pub(crate) struct Light(pub(crate) [f32; 4]);
    pub(crate) struct Extra0(pub(crate) u32);
    pub(crate) struct Extra1(pub(crate) u32);
    pub(crate) struct Extra2(pub(crate) u32);
    pub(crate) struct Extra3(pub(crate) u32);
    pub(crate) struct Extra4(pub(crate) u32);
    pub(crate) struct Extra5(pub(crate) u32);
    pub(crate) struct Tag;
}

/// Bytes of `Position` + `Velocity` + `Mesh`.
pub(crate) const PAYLOAD: usize = size_of::<Position>() + size_of::<Velocity>() + size_of::<Mesh>();

/// Entities to spawn, as three columns of equal length.
#[derive(Clone, Copy)]
pub(crate) struct Bodies<'a> {
    pub(crate) position: &'a [Position],
    pub(crate) velocity: &'a [Velocity],
    pub(crate) mesh: &'a [Mesh],
}

impl<'a> Bodies<'a> {
    #[inline]
    pub(crate) fn len(self) -> usize {
        self.position.len()
    }

    #[inline]
    pub(crate) fn rows(self) -> impl ExactSizeIterator<Item = (Position, Velocity, Mesh)> + 'a {
        let zipped = self.position.iter().zip(self.velocity).zip(self.mesh);
        zipped.map(|((p, v), m)| (*p, *v, *m))
    }
}

/// One entity of `iterate_mixed`; `extras[i]` is the value of `Extra{i}`.
#[derive(Clone, Copy)]
pub(crate) struct Mixed {
    pub(crate) position: Position,
    pub(crate) velocity: Option<Velocity>,
    pub(crate) extras: [Option<u32>; 6],
}

/// `Position += Velocity`.
#[inline(always)]
pub(crate) fn advance(p: &mut Position, v: &Velocity) {
    p.0[0] += v.0[0];
    p.0[1] += v.0[1];
    p.0[2] += v.0[2];
}

/// [`advance`] over two columns, for engines that hand out slices.
#[inline]
pub(crate) fn advance_all(p: &mut [Position], v: &[Velocity]) {
    for (p, v) in p.iter_mut().zip(v) {
        advance(p, v);
    }
}

/// The compute-heavy update. It is never inlined, so all engines run the same
/// machine code and `parallel_*` compares only how they share out the work.
#[inline(never)]
pub(crate) fn heavy(p: &mut Position, v: &Velocity) {
    let [mut x, mut y, mut z] = p.0;
    for _ in 0..8 {
        let pull = 1.0 - 0.5 / (x * x + y * y + z * z + 1.0).sqrt();
        (x, y, z) = (x * pull + v.0[0], y * pull + v.0[1], z * pull + v.0[2]);
    }
    p.0 = [x, y, z];
}

#[inline(always)]
fn bits<const N: usize>(values: &[f32; N]) -> u32 {
    values.iter().fold(0, |sum, v| sum.wrapping_add(v.to_bits()))
}

#[inline(always)]
pub(crate) fn digest_position(p: &Position) -> u64 {
    u64::from(bits(&p.0))
}

#[inline(always)]
pub(crate) fn digest_visible(p: &Position, m: &Mesh) -> u64 {
    u64::from(bits(&p.0) ^ m.0)
}

#[inline(always)]
pub(crate) fn digest_body(p: &Position, v: &Velocity, m: &Mesh) -> u64 {
    u64::from(bits(&p.0) ^ bits(&v.0).rotate_left(11) ^ m.0)
}

#[inline(always)]
pub(crate) fn digest_light(p: &Position, l: &Light) -> u64 {
    u64::from(bits(&p.0) ^ bits(&l.0))
}

#[inline(always)]
pub(crate) fn digest_health(p: &Position, h: &Health) -> u64 {
    u64::from(bits(&p.0) ^ h.0.to_bits())
}
