/// Defines a plan that wraps another.
macro_rules! front {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name(pub(super) Plan);

        impl $name {
            /// Keeps every run on the calling thread, for hosts that have a pool of their own.
            #[must_use]
            pub fn serial(self) -> Self {
                Self(self.0.serial())
            }

            /// The kernel that runs.
            pub fn sku(&self) -> &skudo_sku::KernelSku {
                self.0.sku().expect("this plan was made from a SKU")
            }
        }

        impl std::ops::Deref for $name {
            type Target = Plan;

            fn deref(&self) -> &Plan {
                &self.0
            }
        }
    };
    ($(#[$doc:meta])* $name:ident<$($element:ident),+> over $untyped:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name<$($element,)+ const N: usize>($untyped, std::marker::PhantomData<($($element,)+)>);

        impl<$($element,)+ const N: usize> $name<$($element,)+ N> {
            /// Keeps every run on the calling thread, for hosts that have a pool of their own.
            #[must_use]
            pub fn serial(self) -> Self {
                Self::of(self.0.serial())
            }

            /// The kernel that runs.
            pub fn sku(&self) -> &skudo_sku::KernelSku {
                self.0.sku()
            }

            /// The plan under this one, which can describe its loops.
            pub fn untyped(&self) -> &$untyped {
                &self.0
            }

            fn of(untyped: $untyped) -> Self {
                Self(untyped, std::marker::PhantomData)
            }
        }
    };
}
