//! The bytes of the codec, against a plain decoder.

use ecs_group::{CodecError, Decoder, Group, decode, decode_into, encode, encode_into};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The format, read as simply as possible.
fn plain_decode(bytes: &[u8]) -> Option<Vec<u64>> {
    let mut ids: Vec<u64> = Vec::new();
    for varint in bytes.split_inclusive(|byte| *byte < 0x80) {
        let last = *varint.last()?;
        if last >= 0x80 || varint.len() > 10 || (last == 0 && varint.len() > 1) {
            return None;
        }
        let gap = varint.iter().rev().fold(0u128, |gap, byte| gap << 7 | u128::from(byte & 0x7f));
        ids.push((u128::from(*ids.last().unwrap_or(&0)) + gap + 1).try_into().ok()?);
    }
    Some(ids)
}

fn ids() -> impl Strategy<Value = Vec<u64>> {
    let any_width = (any::<u64>(), 4..64u32).prop_map(|(bits, shift)| bits >> shift);
    let gap = prop_oneof![4 => Just(0), 4 => 0..128u64, 1 => any_width];
    prop::collection::vec(gap, 0..400).prop_map(|gaps| {
        let next = |id: &mut u64, gap: u64| id.checked_add(gap + 1).inspect(|&next| *id = next);
        gaps.into_iter().scan(0, next).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: if cfg!(miri) { 2 } else { 512 },
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn ids_survive_a_round_trip_in_the_fewest_bytes(ids in ids()) {
        let bytes = encode(&ids).unwrap();
        prop_assert_eq!(&decode(&bytes).unwrap(), &ids);
        let gaps = ids.iter().zip([0].iter().chain(&ids)).map(|(id, before)| id - before - 1);
        let size: u32 = gaps.map(|gap| (64 - gap.leading_zeros()).div_ceil(7).max(1)).sum();
        prop_assert_eq!(bytes.len(), size as usize);
        prop_assert_eq!(ids.iter().copied().collect::<Group>().to_bytes(), bytes);
    }

    #[test]
    fn every_decoder_agrees_with_the_plain_one_on_any_bytes(
        bytes in prop::collection::vec(prop_oneof![3 => 0..0x80u8, 1 => any::<u8>(), 1 => Just(0xff)], 0..120),
    ) {
        let fast = decode(&bytes);
        prop_assert_eq!(fast.clone().ok(), plain_decode(&bytes));
        prop_assert_eq!(&Decoder::new(&bytes).collect::<Result<Vec<_>, _>>(), &fast);
        prop_assert_eq!(Group::from_bytes(&bytes).map(|group| group.iter().collect()), fast);
    }
}

#[test]
fn bytes_are_those_of_luaecs() {
    assert_eq!(encode(&[1, 2, 5, 200]).unwrap(), [0x00, 0x00, 0x02, 0xc2, 0x01]);
}

#[test]
fn every_boundary_survives_a_round_trip() {
    let edges = (1..64).flat_map(|bit| [(1u64 << bit) - 1, 1 << bit, (1 << bit) + 1]);
    for id in edges.chain([u64::MAX - 1, u64::MAX]) {
        assert_eq!(decode(&encode(&[id]).unwrap()).unwrap(), [id]);
    }
    assert_eq!([128, 129, u64::MAX].map(|id| encode(&[id]).unwrap().len()), [1, 2, 10]);
}

#[test]
fn one_byte_gaps_cannot_pass_the_maximum() {
    let last_ten: Vec<u64> = (u64::MAX - 9..=u64::MAX).collect();
    let mut bytes = encode(&last_ten).unwrap();
    assert_eq!(decode(&bytes).unwrap(), last_ten);
    bytes.extend([0; 20]);
    assert_eq!(decode(&bytes), Err(CodecError::Overflow { position: 19 }));
}

#[test]
fn bad_input_is_named_and_changes_nothing() {
    assert_eq!(decode(&[0, 0x80]), Err(CodecError::CutOff { position: 1 }));
    assert_eq!(decode(&[0x81, 0]), Err(CodecError::Overlong { position: 0 }));
    assert_eq!(
        decode(&[[0xff; 9].as_slice(), &[2]].concat()),
        Err(CodecError::Overflow { position: 0 })
    );
    assert_eq!(encode(&[3, 3]), Err(CodecError::NotIncreasing { position: 1 }));
    assert_eq!(encode(&[0]), Err(CodecError::ZeroId { position: 0 }));

    let (mut bytes, mut ids) = (vec![9], vec![9]);
    assert!(
        encode_into(&[1, 5, 2], &mut bytes).is_err() && decode_into(&[0, 0x80], &mut ids).is_err()
    );
    assert_eq!((bytes, ids), (vec![9], vec![9]));
}

#[test]
fn the_widest_one_byte_gaps_cannot_pass_the_maximum_at_any_distance() {
    for room in 0..1300 {
        let bytes = [encode(&[u64::MAX - room]).unwrap(), vec![0x7f; 16]].concat();
        assert_eq!(
            decode(&bytes),
            Err(CodecError::Overflow { position: 10 + room as usize / 128 })
        );
    }
}

#[test]
fn skipping_consecutive_ids_stops_at_a_gap_and_at_the_maximum() {
    for count in 0..20 {
        let bytes = encode(&Vec::from_iter((5..=5 + count).chain([100]))).unwrap();
        let mut ids = ecs_group::Decoder::new(&bytes);
        assert_eq!((ids.next(), ids.skip_consecutive()), (Some(Ok(5)), count));
        assert_eq!((ids.next(), ids.skip_consecutive(), ids.next()), (Some(Ok(100)), 0, None));
    }
    let bytes = [encode(&[u64::MAX - 2]).unwrap(), vec![0; 16]].concat();
    let mut ids = ecs_group::Decoder::new(&bytes);
    assert_eq!((ids.next(), ids.skip_consecutive()), (Some(Ok(u64::MAX - 2)), 2));
    assert_eq!(ids.next(), Some(Err(CodecError::Overflow { position: 12 })));
}
