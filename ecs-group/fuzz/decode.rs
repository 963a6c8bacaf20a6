//! All decoders agree on any bytes, and what they accept is the one encoding of its ids.
#![no_main]

use ecs_group::{Decoder, Group, decode, encode};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let decoded = decode(bytes);
    assert_eq!(Decoder::new(bytes).collect::<Result<Vec<_>, _>>(), decoded);
    assert_eq!(Group::from_bytes(bytes).map(|group| group.iter().collect()), decoded);
    if let (Ok(mut ids), Ok(mut group)) = (decoded, Group::from_bytes(bytes)) {
        assert_eq!(encode(&ids).unwrap(), bytes);
        let is_live = |id: u64| id % 7 > 2;
        group.for_each_live(&is_live, |id| assert!(is_live(id)));
        group.prune(&is_live);
        ids.retain(|&id| is_live(id));
        assert_eq!(group.to_bytes(), encode(&ids).unwrap());
    }
});
