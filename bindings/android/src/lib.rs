//! The native methods of `org.qmote.Native`, over the C API. That class documents them.
//!
//! Nothing is allocated here. A model, an instance and an arena lie in direct buffers, which the
//! garbage collector frees.
//!
//! # Safety
//!
//! Every address lies in a direct buffer that the method's `owner` refers to. The JVM keeps the
//! arguments of a native method alive, and so those buffers. Java lets one thread at a time use an
//! instance.

#![no_std]

mod jvm;

use core::ffi::{CStr, c_char};
use core::mem::MaybeUninit;
use core::ptr;

use jni_sys::{jboolean, jbyteArray, jclass, jint, jintArray, jlong, jlongArray, jobject};
use jvm::Jvm;
use qmote_c::*;
#[cfg(standalone)]
use qmote_standalone as _;

/// `Native.HANDLE_BYTES`.
const HANDLE_BYTES: usize = 320;
const _: () = assert!(size_of::<qmote_model>() <= HANDLE_BYTES);
const _: () = assert!(size_of::<qmote_instance>() <= HANDLE_BYTES);
/// `Native.THREADS_BYTES`.
const THREADS_BYTES: usize = 11264;
const _: () = assert!(size_of::<qmote_threads>() <= THREADS_BYTES);

fn at<T>(address: jlong) -> *mut T {
    address as usize as *mut T
}

/// # Safety
///
/// `string` is null, which stands for no text, or ends in a zero.
unsafe fn text_of(string: *const c_char) -> qmote_text {
    if string.is_null() {
        return "".into();
    }
    // SAFETY: the string is not null here, so it ends in a zero.
    qmote_text { data: string, length: unsafe { CStr::from_ptr(string) }.count_bytes() }
}

/// For `Native.text`.
fn pair(text: qmote_text) -> [jlong; 2] {
    [text.data as usize as jlong, text.length as jlong]
}

/// A part of the arena as one number, so that returning it makes no garbage.
fn span(arena: jlong, data: usize, size: usize) -> jlong {
    let offset = if size == 0 { 0 } else { data.wrapping_sub(arena as usize) };
    (offset as jlong) << 32 | size as jlong
}

macro_rules! natives {
    ($(fn $name:ident($($argument:tt: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(export_name = concat!("Java_org_qmote_Native_", stringify!($name)))]
        unsafe extern "system" fn $name($($argument: $type),*) $(-> $result)? $body
    )*};
}

natives! {
    fn address(jvm: Jvm, _: jclass, buffer: jobject) -> jlong {
        // SAFETY: `buffer` is an argument of this call, and so a live reference.
        unsafe { jvm.address(buffer) }
    }

    fn text(jvm: Jvm, _: jclass, _owner: jobject, data: jlong, length: jlong) -> jbyteArray {
        // SAFETY: `describe` or `tensor` gave this text, which is static or lies in the model's
        // bytes, and the owner keeps those alive.
        unsafe { jvm.bytes(qmote_text { data: at(data), length: length as usize }) }
    }

    fn version(jvm: Jvm, _: jclass) -> jbyteArray {
        // SAFETY: the version is a static C string.
        unsafe { jvm.bytes(text_of(qmote_version())) }
    }

    fn kernels(jvm: Jvm, _: jclass, index: jint) -> jbyteArray {
        // SAFETY: a set's name is a static C string, and past the last set it is null.
        unsafe { jvm.bytes(text_of(qmote_available_kernels(index as usize))) }
    }

    fn load(
        jvm: Jvm, class: jclass, _owner: jobject, model: jlong, bytes: jlong, size: jint,
        checksum: jboolean
    ) {
        let call = if checksum { qmote_model_init } else { qmote_model_init_without_checksum };
        // SAFETY: `model` has `HANDLE_BYTES` of room, and `bytes` is a direct buffer of `size`
        // bytes, which the Java model refers to for as long as it or an instance lives.
        unsafe { jvm.check(class, |error| call(at(model), at(bytes), size as usize, error)) };
    }

    fn verify(jvm: Jvm, class: jclass, _owner: jobject, model: jlong) {
        // SAFETY: the owner keeps the handle and the model's bytes alive, and both are only read.
        unsafe { jvm.check(class, |error| qmote_model_verify(at(model), error)) };
    }

    fn choose(jvm: Jvm, class: jclass, _owner: jobject, model: jlong, name: jobject) {
        // SAFETY: `name` is a direct buffer that ends in a zero. Java chooses kernels only for a
        // new copy of a model, which no other thread has yet.
        unsafe {
            let name = at(jvm.address(name));
            jvm.check(class, |error| qmote_model_set_kernels(at(model), name, error));
        }
    }

    fn start(jvm: Jvm, class: jclass, _owner: jobject, threads: jlong, count: jint) {
        // SAFETY: `threads` has `THREADS_BYTES` of room, which Java keeps until they are stopped.
        unsafe { jvm.check(class, |error| qmote_threads_init(at(threads), count as usize, error)) };
    }

    fn stop(_: Jvm, _: jclass, _owner: jobject, threads: jlong) {
        // SAFETY: the owner keeps the threads' memory alive.
        unsafe { qmote_threads_stop(at(threads)) };
    }

    fn share(jvm: Jvm, class: jclass, _owner: jobject, model: jlong, threads: jlong) {
        // SAFETY: this is a new copy of a model, which no other thread has yet. Its Java handle
        // keeps the threads' memory alive, and each instance that handle.
        unsafe { jvm.check(class, |error| qmote_model_set_threads(at(model), at(threads), error)) };
    }

    fn describe(jvm: Jvm, class: jclass, _owner: jobject, model: jlong) -> jlongArray {
        let mut info = MaybeUninit::uninit();
        // SAFETY: the owner keeps the handle alive, and `info` is local room for the result.
        let described = unsafe {
            jvm.check(class, |error| qmote_model_describe(at(model), info.as_mut_ptr(), error))
        };
        if !described {
            return ptr::null_mut();
        }
        // SAFETY: the call succeeded, so it has written `info`.
        let info = unsafe { info.assume_init_ref() };
        // SAFETY: the name of a kernel set is a static C string.
        let [name, length] = pair(unsafe { text_of(info.kernels) });
        let counts = [info.input_count, info.output_count, info.arena_bytes, info.state_bytes];
        let [inputs, outputs, arena, state] = counts.map(|count| count as jlong);
        jvm.longs(&[inputs, outputs, arena, state, name, length])
    }

    fn tensor(
        jvm: Jvm, class: jclass, _owner: jobject, model: jlong, output: jboolean, index: jint
    ) -> jlongArray {
        let call = if output { qmote_model_describe_output } else { qmote_model_describe_input };
        let mut info = MaybeUninit::uninit();
        // SAFETY: the owner keeps the handle and the bytes alive, the call refuses a bad index, and
        // `info` is local room for the result.
        let described = unsafe {
            jvm.check(class, |error| call(at(model), index as usize, info.as_mut_ptr(), error))
        };
        if !described {
            return ptr::null_mut();
        }
        // SAFETY: the call succeeded, so it has written `info`.
        let info = unsafe { info.assume_init_ref() };
        let mut rows = [[0; 4]; 2 + QMOTE_MAX_RANK];
        let [[name, name_length], [alias, alias_length]] = [info.name, info.alias].map(pair);
        rows[0] = [name, name_length, alias, alias_length];
        let scale = info.scale.to_bits().into();
        rows[1] = [info.element.into(), scale, info.zero_point.into(), info.rank as jlong];
        for (row, dimension) in rows[2..].iter_mut().zip(info.dimensions) {
            let [name, length] = pair(dimension.name);
            *row = [name, length, dimension.bound as jlong, dimension.variable.into()];
        }
        jvm.longs(rows.as_flattened())
    }

    fn find(
        jvm: Jvm, class: jclass, _owner: jobject, model: jlong, output: jboolean, name: jobject
    ) -> jint {
        let call = if output { qmote_model_find_output } else { qmote_model_find_input };
        // SAFETY: `name` is an argument of this call, and so a live reference.
        let (name, mut index) = (at(unsafe { jvm.address(name) }), 0);
        // SAFETY: `Native.encode` ends the name in a zero, and the owner keeps the model alive.
        unsafe { jvm.check(class, |error| call(at(model), name, &mut index, error)) };
        index as jint
    }

    fn instantiate(
        jvm: Jvm, class: jclass, _owner: jobject, instance: jlong, model: jlong, arena: jlong,
        size: jint
    ) {
        let (instance, model, arena) = (at(instance), at(model), at(arena));
        // SAFETY: `instance` has `HANDLE_BYTES` of room, and `arena` is a new direct buffer of
        // `size` bytes, which the Java instance keeps alive together with the model.
        unsafe {
            jvm.check(class, |error| {
                qmote_instance_init(instance, model, arena, size as usize, error)
            });
        }
    }

    fn input(
        jvm: Jvm, class: jclass, _owner: jobject, instance: jlong, arena: jlong, index: jint,
        element: jint, sizes: jintArray, rank: jint
    ) -> jlong {
        // SAFETY: `sizes` is a live array with room for the most dimensions.
        let (shape, mut data, mut size) = (unsafe { jvm.shape(sizes, rank) }, ptr::null_mut(), 0);
        let (instance, index) = (at(instance), index as usize);
        // SAFETY: Java lets one thread at a time into the instance, which the owner keeps alive.
        // The results go to locals.
        unsafe {
            jvm.check(class, |error| {
                let shape = shape.as_ref();
                qmote_input(instance, index, element, shape, &mut data, &mut size, error)
            });
        }
        span(arena, data.addr(), size)
    }

    fn run(jvm: Jvm, class: jclass, _owner: jobject, instance: jlong) {
        // SAFETY: Java lets one thread at a time into the instance, and the owner keeps the arena
        // and the model's bytes alive for the whole run.
        unsafe { jvm.check(class, |error| qmote_run(at(instance), error)) };
    }

    fn step(jvm: Jvm, class: jclass, _owner: jobject, instance: jlong) -> jboolean {
        let mut done = false;
        // SAFETY: the instance is this thread's alone and alive, as in `run`, and `done` is a
        // local.
        unsafe { jvm.check(class, |error| qmote_step(at(instance), &mut done, error)) };
        done
    }

    fn audio(jvm: Jvm, _: jclass, _owner: jobject, model: jlong) -> jlongArray {
        let mut info = qmote_audio_info { sample_rate: 0, first_result: 0, interval: 0, padding: 0 };
        // SAFETY: the owner keeps the handle and the bytes alive, and `info` is a local. Without a
        // front end it stays as it is.
        unsafe { qmote_model_describe_audio(at(model), &mut info, ptr::null_mut()) };
        let sizes = [info.sample_rate as usize, info.first_result, info.interval, info.padding];
        jvm.longs(&sizes.map(|size| size as jlong))
    }

    fn listen(
        jvm: Jvm, class: jclass, _owner: jobject, instance: jlong, samples: jlong, count: jint
    ) -> jint {
        let (mut samples, mut left, mut ready) = (at::<i16>(samples).cast_const(), count as usize, false);
        // SAFETY: the instance is this thread's alone, and the owner keeps it alive, with the direct
        // buffer that holds these samples. The results go to locals.
        unsafe {
            jvm.check(class, |error| qmote_listen(at(instance), &mut samples, &mut left, &mut ready, error));
        }
        if ready { left as jint } else { -1 }
    }

    fn reset(jvm: Jvm, class: jclass, _owner: jobject, instance: jlong) {
        // SAFETY: the instance is this thread's alone, and the owner keeps alive the arena whose
        // state this rewrites.
        unsafe { jvm.check(class, |error| qmote_reset(at(instance), error)) };
    }

    fn output(
        jvm: Jvm, class: jclass, _owner: jobject, instance: jlong, arena: jlong, index: jint,
        element: jint
    ) -> jlong {
        let (instance, index, mut data, mut size) = (at(instance), index as usize, ptr::null(), 0);
        // SAFETY: no other thread runs the instance meanwhile, and the owner keeps it alive. The
        // results go to locals, and the output itself is not read.
        unsafe {
            jvm.check(class, |error| {
                qmote_output(instance, index, element, &mut data, &mut size, error)
            });
        }
        span(arena, data.addr(), size)
    }

    fn shape(jvm: Jvm, class: jclass, _owner: jobject, instance: jlong, index: jint) -> jlongArray {
        let (instance, index, mut shape) = (at(instance), index as usize, qmote_shape::default());
        // SAFETY: no other thread runs the instance meanwhile, the owner keeps it alive, and
        // `shape` is a local.
        let found = unsafe {
            jvm.check(class, |error| qmote_output_shape(instance, index, &mut shape, error))
        };
        if !found {
            return ptr::null_mut();
        }
        jvm.longs(shape.sizes.map(|size| size as jlong).get(..shape.rank).unwrap_or_default())
    }
}
