//! The loops that visit pieces, with the user's closure inlined into them.

use ecs_core::raw::{WORDS, dispatch, ones, page_start, spans};

use super::Term;
use super::join::{Join, Piece, Walk};
use super::term::fetch_one;

/// Folds the matches that `walk` has yet to find. `visit` also gets each index.
///
/// # Safety
/// `join` must hold the sources of `state`, with their terms. The guard of `state` must be held for
/// `'q`, and no other item may exist meanwhile for an index that the walk has yet to find.
#[inline(always)]
pub(super) unsafe fn fold<'q, 'w: 'q, Q: Term, A>(
    state: Q::State<'w>,
    join: &Join<'_>,
    walk: &mut Walk,
    init: A,
    visit: impl FnMut(A, u32, Q::Item<'q>) -> A,
) -> A {
    dispatch(
        visit,
        init,
        #[inline(always)]
        move |mut visit, mut sum| {
            while let Some(piece) = join.next_piece(walk) {
                match piece {
                    Piece::Run(run) => {
                        if Q::is_tracked(state) {
                            spans(run.clone()).for_each(|(at, bits)| Q::touch(state, at, bits));
                        }
                        let cursor = Q::cursor(state, run.start, false);
                        for at in 0..run.len() {
                            // SAFETY: the whole run matches, so its values are adjacent.
                            let item = unsafe { Q::fetch(state, cursor, run.start, at) };
                            sum = visit(sum, run.start + at as u32, item);
                        }
                    }
                    Piece::Masked => {
                        let start = page_start(walk.page);
                        let cursor = Q::cursor(state, start, true);
                        for word in 0..WORDS {
                            let bits = walk.mask.0[word];
                            if bits != 0 {
                                Q::touch(state, walk.page * WORDS + word, bits);
                            }
                            for at in ones(bits).map(|bit| word * 64 + bit as usize) {
                                Q::look_ahead(cursor, at);
                                // SAFETY: the index matches, and each pool is spread here.
                                let item = unsafe { Q::fetch(state, cursor, start, at) };
                                sum = visit(sum, start + at as u32, item);
                            }
                        }
                    }
                    Piece::Points(len) => {
                        Q::warm(state, walk.worth_warming(len));
                        let batch = walk.batch();
                        for (at, &index) in walk.indexes[..len].iter().enumerate() {
                            if let Some(cursor) = Q::pick(state, batch, at) {
                                // SAFETY: the join has tested all but the pools, and `pick` those.
                                let item = unsafe { fetch_one::<Q>(state, cursor, index) };
                                sum = visit(sum, index, item);
                            }
                        }
                    }
                }
            }
            sum
        },
    )
}
