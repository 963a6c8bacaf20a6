//! Turning a function of parameters into something that a schedule can run.

use std::marker::PhantomData;

use ecs_query::{DynType, World};

use crate::access::{Declaration, Uses};
use crate::error::{AddError, BoxedError};
use crate::param::{Context, Param, Phase, Setup, StateNames};

/// What a system returns: `()`, or a `Result<(), E>` whose error converts into a
/// `Box<dyn Error + Send + Sync>`. A condition is an `Outcome<bool>`, and returns the same with a `bool`.
pub trait Outcome<T = ()>: 'static {
    /// The value, or the error in a box.
    ///
    /// # Errors
    /// The one that was returned.
    fn into_result(self) -> Result<T, Box<dyn std::error::Error + Send + Sync>>;
}

macro_rules! outcome {
    ($($value:ty),*) => {$(
        impl Outcome<$value> for $value {
            #[inline(always)]
            fn into_result(self) -> Result<$value, BoxedError> {
                Ok(self)
            }
        }

        impl<E: Into<BoxedError> + 'static> Outcome<$value> for Result<$value, E> {
            #[inline(always)]
            fn into_result(self) -> Result<$value, BoxedError> {
                self.map_err(Into::into)
            }
        }
    )*};
}

outcome!((), bool);

/// Names `!`, which is what a closure such as `|| panic!()` returns.
pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}

impl Outcome for <fn() -> ! as Returns>::Output {
    fn into_result(self) -> Result<(), BoxedError> {
        self
    }
}

/// A function or closure of up to 12 [parameters](Param) that returns an [`Outcome<T>`]. `Signature` is
/// inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a function that a schedule can call",
    note = "each parameter must be a `Param`, such as `Query<&T>`, `Res<T>` or `&mut Commands`, and a \
            closure must give their types",
    note = "a condition returns `bool` or `Result<bool, E>`"
)]
pub trait SystemFn<Signature, T = ()>: Send + 'static {
    #[doc(hidden)]
    type Params: Param;

    #[doc(hidden)]
    fn call<'w>(
        &mut self,
        state: &'w mut <Self::Params as Param>::State,
        context: Context<'w>,
    ) -> Result<T, BoxedError>;
}

macro_rules! function {
    ($($name:ident $at:tt)*) => {
        // The first bound lets the compiler infer the parameters, and the second allows the call.
        impl<Function, T, Out: Outcome<T>, $($name: Param),*> SystemFn<fn($($name),*) -> Out, T> for Function
        where
            Function: Send + 'static,
            for<'f> &'f mut Function: FnMut($($name),*) -> Out + FnMut($($name::Item<'_>),*) -> Out,
        {
            type Params = ($($name,)*);

            #[inline(always)]
            #[allow(unused_variables, reason = "there may be no parameter")]
            fn call<'w>(
                &mut self,
                state: &'w mut <Self::Params as Param>::State,
                context: Context<'w>,
            ) -> Result<T, BoxedError> {
                /// Leaves the compiler only one `FnMut` to choose.
                #[inline(always)]
                fn typed<Out, $($name),*>(function: impl FnMut($($name),*) -> Out) -> impl FnMut($($name),*) -> Out {
                    function
                }
                typed::<Out, $($name::Item<'w>),*>(self)($($name::fetch(&mut state.$at, context)?),*).into_result()
            }
        }
    };
}

up_to_twelve!(function);

/// A function with the state of its parameters.
pub(crate) trait Runner<T>: Send {
    fn run(&mut self, world: &World) -> Result<T, BoxedError>;

    fn tend(&mut self, phase: &mut Phase<'_>, world: &mut World);
}

/// Checks a function's parameters and makes their state, once its system has a name. What they touch is
/// added to the uses.
pub(crate) type Builder<T> = Box<
    dyn FnOnce(&str, &mut StateNames, &mut Uses) -> Result<Box<dyn Runner<T>>, AddError> + Send,
>;

pub(crate) fn builder<F: SystemFn<S, T>, S: 'static, T: 'static>(function: F) -> Builder<T> {
    Box::new(|system, names, uses| {
        let mut declaration = Declaration::default();
        F::Params::declare(&mut declaration);
        let split = declaration.check(system)?;
        let state = F::Params::new_state(&mut Setup { split: &split, names });
        uses.append(declaration.uses);
        Ok(Box::new(Bound { function, state, split, signature: PhantomData }))
    })
}

struct Bound<F: SystemFn<S, T>, S, T> {
    function: F,
    state: <F::Params as Param>::State,
    /// The types that its queries share.
    split: Vec<DynType>,
    signature: PhantomData<fn() -> (S, T)>,
}

impl<F: SystemFn<S, T>, S, T> Bound<F, S, T> {
    #[cold]
    fn run_split(&mut self, world: &World) -> Result<T, BoxedError> {
        let split = world.split(&self.split)?;
        self.function.call(&mut self.state, Context { world, split: Some(&split) })
    }
}

impl<F: SystemFn<S, T>, S, T> Runner<T> for Bound<F, S, T> {
    fn run(&mut self, world: &World) -> Result<T, BoxedError> {
        if F::Params::WATCHES {
            F::Params::check(world)?;
            F::Params::watch(&mut self.state, world);
        }
        if F::Params::QUERIES > 1 && !self.split.is_empty() {
            return self.run_split(world);
        }
        self.function.call(&mut self.state, Context { world, split: None })
    }

    fn tend(&mut self, phase: &mut Phase<'_>, world: &mut World) {
        F::Params::tend(&mut self.state, phase, world);
    }
}

/// Conditions, which are tested in order until one fails.
pub(crate) struct Conditions(pub(crate) Vec<Box<dyn Runner<bool>>>);

impl Runner<bool> for Conditions {
    #[inline]
    fn run(&mut self, world: &World) -> Result<bool, BoxedError> {
        for condition in &mut self.0 {
            if !condition.run(world)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn tend(&mut self, phase: &mut Phase<'_>, world: &mut World) {
        self.0.iter_mut().for_each(|condition| condition.tend(phase, world));
    }
}

/// A system that runs only if its conditions hold.
pub(crate) struct Conditional(pub(crate) Conditions, pub(crate) Box<dyn Runner<()>>);

impl Runner<()> for Conditional {
    fn run(&mut self, world: &World) -> Result<(), BoxedError> {
        if self.0.run(world)? { self.1.run(world) } else { Ok(()) }
    }

    fn tend(&mut self, phase: &mut Phase<'_>, world: &mut World) {
        self.0.tend(phase, world);
        self.1.tend(phase, world);
    }
}
