/// Expands the table's rows into an enum, and into a function that offers each formula to a target.
macro_rules! op_table {
    (
        $(#[$enum_doc:meta])*
        pub enum $kind:ident {$(
            $(#[$doc:meta])*
            $variant:ident = $number:literal, $name:literal {$(
                $class:ident: $formula:ident($($operand:ident),+) $({ $($property:ident: $value:expr),+ })?
            ),*}
        )*}
    ) => {
        $(#[$enum_doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u16)]
        #[non_exhaustive]
        pub enum $kind {$(
            $(#[$doc])*
            $variant = $number,
        )*}

        impl $kind {
            /// Every variant, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name in snake case.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            fn build_all(target: &mut impl Target) {$($({
                use classes::$class::{Operand, Output, Row, build};

                struct ThisRow;
                impl Row for ThisRow {
                    const OPERANDS: usize = [$(stringify!($operand)),+].len();

                    #[inline(always)]
                    fn apply<V: Operand>([$($operand,)+ ..]: [V; 3]) -> Output<V> {
                        $formula($($operand),+)
                    }
                }
                let variant = Variant { $($($property: $value,)+)? ..Variant::exact(Self::$variant.into()) };
                build::<ThisRow>(target, variant);
            })*)*}
        }
    };
}
