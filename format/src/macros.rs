//! The notation of definitions.

/// The first of its arguments: a clause if a definition has it, and else the default.
macro_rules! first {
    ({ $($chosen:tt)* } $($rest:tt)*) => { $($chosen)* };
}

macro_rules! field {
    ($name:ident: $type:ty, $($doc:literal)*) => {
        $crate::Field { name: stringify!($name), kind: stringify!($type), doc: concat!($($doc),*) }
    };
}

/// For each input, a method that gives its slot. `$first` is where they start.
macro_rules! slots {
    ($self:ident, $first:expr, $($(#[doc = $doc:literal])* $input:ident: $type:ty,)*) => {
        $(
            $(#[doc = $doc])*
            #[inline(always)]
            pub const fn $input($self) -> $crate::Slot<$type> {
                $crate::Slot::new($first + core::mem::offset_of!(Positions, $input))
            }
        )*
    };
}

/// Defines groups of parameters that several instructions share.
macro_rules! records {
    ($(
        $(#[doc = $doc:literal])*
        $name:ident { $($(#[doc = $field_doc:literal])* $field:ident: $type:ty,)* }
    )*) => {
        $(
            $(#[doc = $doc])*
            #[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
            #[repr(C)]
            pub struct $name {
                $($(#[doc = $field_doc])* pub $field: $type,)*
            }
        )*

        pub(super) const RECORDS: &[$crate::Record] = &[$($crate::Record {
            name: stringify!($name),
            doc: concat!($($doc),*),
            fields: &[$(field!($field: $type, $($field_doc)*)),*],
        }),*];
    };
}

/// Defines groups of inputs that several instructions share.
macro_rules! groups {
    ($(
        $(#[doc = $doc:literal])*
        $name:ident { $($(#[doc = $input_doc:literal])* $input:ident: $type:ty,)* }
    )*) => {
        $(
            $(#[doc = $doc])*
            pub struct $name<W: $crate::Writer = ()> {
                $($(#[doc = $input_doc])* pub $input: <$type as $crate::Operands>::Value<W>,)*
            }

            const _: () = {
                /// A byte for each input.
                #[repr(C)]
                struct Positions {
                    $($input: [u8; <$type as $crate::Operands>::COUNT],)*
                }

                impl $crate::Operands for $name {
                    const COUNT: usize = size_of::<Positions>();
                    type Value<W: $crate::Writer> = $name<W>;

                    fn write<W: $crate::Writer>(group: $name<W>, writer: &mut W) {
                        $(<$type as $crate::Operands>::write(group.$input, writer);)*
                    }
                }

                impl $crate::Slot<$name> {
                    slots!(self, self.index(), $($(#[doc = $input_doc])* $input: $type,)*);
                }
            };
        )*

        pub(super) const GROUPS: &[$crate::Record] = &[$($crate::Record {
            name: stringify!($name),
            doc: concat!($($doc),*),
            fields: &[$(field!($input: $type, $($input_doc)*)),*],
        }),*];
    };
}

/// Defines instructions. Those that are alike but for their arithmetic share what follows `=>`.
///
/// ```text
/// /// What it computes.
/// Name = CODE => {
///     parameters { name: Type, ... }
///     list { name: Type }              // records that end the parameters
///     inputs { name: Operands, ... }
///     output: Element,
///     in_place: true,                  // its first input may be its output
///     writes_state: true,
///     /// What its second output holds.
///     second: |op, bounds, blocking| bytes,
///     cost: |op, bounds| Cost,
///     epilogue: |op| Epilogue,
///     bands: |op, parameters, list, cut| Option<()>,   // narrows those two to the band of `cut`
/// }
/// ```
///
/// Only `parameters`, `inputs` and `output` must be there.
macro_rules! instructions {
    ($($($(#[doc = $doc:literal])* $name:ident = $code:literal),+ => $body:tt)*) => {
        $($(instructions!(@one $name, $code, [$($doc)*], $body);)+)*
    };
    (@one $name:ident, $code:literal, [$($doc:literal)*], {
        parameters { $($(#[doc = $field_doc:literal])* $field:ident: $field_type:ty),* $(,)? }
        $(list { $(#[doc = $list_doc:literal])* $list:ident: $item:ty $(,)? })?
        inputs { $($(#[doc = $input_doc:literal])* $input:ident: $type:ty),* $(,)? }
        output: $output:ty,
        $(in_place: $in_place:literal,)?
        $(writes_state: $writes_state:literal,)?
        $($(#[doc = $second_doc:literal])+ second: |$s_op:pat_param, $s_bounds:pat_param, $blocking:pat_param| $second:expr,)?
        $(cost: |$c_op:ident, $c_bounds:ident| $cost:expr,)?
        $(epilogue: |$e_op:ident| $epilogue:expr,)?
        $(bands: |$b_op:ident, $band:pat_param, $b_list:pat_param, $cut:ident| $bands:expr,)?
    }) => {
        $(#[doc = $doc])*
        pub struct $name<W: $crate::Writer = ()> {
            $($(#[doc = $field_doc])* pub $field: $field_type,)*
            $($(#[doc = $list_doc])* pub $list: W::List<$item>,)?
            $($(#[doc = $input_doc])* pub $input: <$type as $crate::Operands>::Value<W>,)*
        }

        impl<W: $crate::Writer> $name<W> {
            /// Hands its parts to `writer`.
            pub fn encode(self, writer: &mut W) -> $crate::Opcode {
                $(writer.parameter(self.$field);)*
                $(writer.list(self.$list);)?
                $(<$type as $crate::Operands>::write(self.$input, writer);)*
                $crate::Opcode::$name
            }
        }

        const _: () = {
            use $crate::Op;

            #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
            #[repr(C)]
            pub struct Parameters {
                $(pub $field: $field_type,)*
            }

            /// A byte for each input.
            #[repr(C)]
            struct Positions {
                $($input: [u8; <$type as $crate::Operands>::COUNT],)*
            }

            assert!(size_of::<Parameters>().is_multiple_of(4));
            assert!(2 + size_of::<Positions>() <= $crate::Instruction::MOST_OPERANDS);

            impl Op<'_, $name> {
                slots!(self, 0, $($(#[doc = $input_doc])* $input: $type,)*);
            }

            $(impl<'a> Op<'a, $name> {
                $(#[doc = $list_doc])*
                #[inline(always)]
                pub fn $list(self) -> &'a [$item] {
                    self.list
                }
            })?

            impl $crate::Definition for $name {
                const CODE: u16 = $code;
                const WRITES_STATE: bool = first!($({ $writes_state })? { false });
                const DESCRIPTION: $crate::Description = $crate::Description {
                    record: $crate::Record {
                        name: stringify!($name),
                        doc: concat!($($doc),*),
                        fields: &[$(field!($field: $field_type, $($field_doc)*)),*],
                    },
                    list: first!($({ Some(field!($list: $item, $($list_doc)*)) })? { None }),
                    inputs: &[$(field!($input: $type, $($input_doc)*)),*],
                    output: stringify!($output),
                    in_place: first!($({ $in_place })? { false }),
                    second: concat!($($($second_doc),+)?),
                    second_bytes: first!($({
                        |bytes, $s_bounds, $blocking| {
                            let $s_op = Op::<Self>::decode(bytes).ok()?;
                            Some($second)
                        }
                    })? { |_, _, _| None }),
                    cost: first!($({
                        |bytes, $c_bounds| Op::<Self>::decode(bytes).ok().map(|$c_op| $cost)
                    })? { |_, _| None }),
                    epilogue: first!($({
                        |bytes| Op::<Self>::decode(bytes).ok().map(|$e_op| $epilogue)
                    })? { |_| None }),
                    bands: first!($({
                        Some(|bytes, $cut| {
                            let (band, list) = bytes.split_at_mut_checked(size_of::<Parameters>())?;
                            let band = bytemuck::try_from_bytes_mut::<Parameters>(band).ok()?;
                            let whole = *band;
                            let $b_op = Op::<Self> { parameters: &whole, list: &[] };
                            let ($band, $b_list) = (band, bytemuck::try_cast_slice_mut::<_, Self::Item>(list).ok()?);
                            $cut.element_bytes = size_of::<Self::Output>() as i64;
                            $bands
                        })
                    })? { None }),
                };

                type Parameters = Parameters;
                type Item = first!($({ $item })? { u8 });
                type Output = $output;
            }
        };
    };
}
