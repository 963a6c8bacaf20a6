//! A loop over the columns of one table, for the engines that hand out slices.

/// A function of a length and one slice for each term, which runs `$body` on each row.
///
/// As arguments, the slices are known not to overlap, and cutting them to one length removes the
/// bounds checks. So the loop can be vectorised.
macro_rules! columns {
    (($($n:ident: $k:tt $t:ty),*) => $body:expr) => {{
        #[inline]
        #[allow(clippy::too_many_arguments, reason = "one for each term")]
        fn rows(len: usize, $($n: columns!(@slice $k $t)),*) {
            $(let $n = columns!(@index $k $n[..len]);)*
            for row in 0..len {
                $(let $n = columns!(@index $k $n[row]);)*
                $body
            }
        }
        rows
    }};
    (@slice w $t:ty) => { &mut [$t] };
    (@slice r $t:ty) => { &[$t] };
    (@slice o $t:ty) => { Option<&[$t]> };
    (@index w $column:ident[$at:expr]) => { &mut $column[$at] };
    (@index r $column:ident[$at:expr]) => { &$column[$at] };
    (@index o $column:ident[$at:expr]) => { $column.map(|column| &column[$at]) };
}
