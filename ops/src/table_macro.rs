/// Expands the table's rows into enums, and into a function that offers each formula to a target.
macro_rules! op_table {
    ($(
        $(#[$enum_doc:meta])*
        pub enum $kind:ident(operands: $operands:literal, gradients_from: $offset:literal) {$(
            $(#[$doc:meta])*
            $variant:ident = $number:literal, $name:literal {
                $($class:ident: $formula:ident($($operand:ident),+) $({ $($property:ident: $value:expr),+ })?),*
                $(; gradient within $ulp:literal { $($side:ident: $term:ident $(($($read:ident),+))?),* })?
            }
        )*}
    )*) => {
        $(op_table!(@enum $(#[$enum_doc])* $kind { $($(#[$doc])* $variant = $number, $name;)* });)*

        op_table! { @enum
            /// The gradient of an op. The numbers are fixed: a [`BinaryKind`]'s own, or 64 more than a [`UnaryKind`]'s.
            GradientKind {
                $($($(
                    #[doc = concat!("Of [`", stringify!($kind), "::", stringify!($variant), "`], within ", $ulp, " ulp.")]
                    $variant = $offset + $number, concat!($name, "_grad");
                )?)*)*
                /// Of [`BinaryOp::Mod`](crate::BinaryOp::Mod), whose `b` is a constant.
                ModByConstant = 128, "mod_by_constant_grad";
            }
        }

        /// The gradient of each op that has one.
        pub const GRADIENTS: &[GradientRow] = &[$($($(GradientRow {
            op: $name,
            max_ulp: $ulp,
            terms: &[$(Term {
                operand: stringify!($side),
                name: concat!($name, "_grad_", stringify!($side)),
                reads: &[$($(stringify!($read)),+)?],
            }),*],
        },)?)*)*];

        /// Hands `target` every formula of the table, on every dtype that it takes.
        pub fn build(target: &mut impl Target) {$($(
            $({
                let spec = OpSpec { $($($property: $value,)+)? ..OpSpec::new($name, $operands) };
                op_table!(@build target, spec, $class: $formula($($operand),+));
            })*
            $($($({
                let spec = OpSpec::new(concat!($name, "_grad_", stringify!($side)), [$(stringify!($read)),+].len());
                op_table!(@build target, spec, terms: $term($($read),+));
            })?)*)?
        )*)*}
    };
    (@enum $(#[$enum_doc:meta])* $kind:ident { $($(#[$doc:meta])* $variant:ident = $number:expr, $name:expr;)* }) => {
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
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
    (@build $target:ident, $spec:ident, $class:ident: $formula:ident($($operand:ident),+)) => {
        use classes::$class::{Operand, Output, Row, build};

        struct ThisRow;
        impl Row for ThisRow {
            const OPERANDS: usize = [$(stringify!($operand)),+].len();

            #[inline(always)]
            fn apply<V: Operand>([$($operand,)+ ..]: [V; 3]) -> Output<V> {
                $formula($($operand),+)
            }
        }
        build::<ThisRow>($target, $spec);
    };
}
