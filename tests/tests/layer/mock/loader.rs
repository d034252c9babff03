//! What a loader does for one layer, written from `vk_layer.h`.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::ptr::{from_ref, null};
use std::sync::LazyLock;

use ash::vk;
use vkguest_tests::layer_library;

use super::{driver, erased};

#[repr(C)]
struct Negotiation {
    s_type: u32,
    p_next: usize,
    version: u32,
    instance_function: Option<vk::PFN_vkGetInstanceProcAddr>,
    other_functions: [usize; 2],
}

/// `VkLayerInstanceCreateInfo` and `VkLayerDeviceCreateInfo`.
#[repr(C)]
struct LinkInfo {
    s_type: vk::StructureType,
    p_next: *const c_void,
    function: u32,
    link: *const [*const (); 3],
}

/// The layer's `vkGetInstanceProcAddr`.
static LAYER: LazyLock<vk::PFN_vkGetInstanceProcAddr> = LazyLock::new(|| {
    let mut offer = Negotiation { s_type: 1, p_next: 0, version: 9, instance_function: None, other_functions: [0; 2] };
    // SAFETY: the library is our layer, and it stays loaded.
    let result = unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(layer_library()).unwrap()));
        type Negotiate = unsafe extern "system" fn(&mut Negotiation) -> vk::Result;
        library.get::<Negotiate>(b"vkNegotiateLoaderLayerInterfaceVersion").unwrap()(&mut offer)
    };
    assert_eq!((result, offer.version), (vk::Result::SUCCESS, 2));
    offer.instance_function.unwrap()
});

pub fn entry() -> ash::Entry {
    // SAFETY: the function does what `vkGetInstanceProcAddr` does.
    unsafe { ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr }) }
}

unsafe extern "system" fn get_instance_proc_addr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the name is a C string.
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"vkCreateInstance" => erased!(create_instance),
        b"vkCreateDevice" => erased!(create_device),
        // SAFETY: the instance is null or the layer's.
        _ => unsafe { LAYER(instance, name) },
    }
}

/// Calls `create` with a chain that starts with the link to the driver, which the layer must use up.
fn linked(
    s_type: vk::StructureType,
    p_next: *const c_void,
    create: impl FnOnce(*const c_void) -> vk::Result,
) -> vk::Result {
    let link = [null(), driver::function as *const (), driver::function as *const ()];
    let mut info = LinkInfo { s_type, p_next, function: 0, link: from_ref(&link) };
    let result = create((&raw mut info).cast());
    assert!(info.link.is_null());
    result
}

unsafe extern "system" fn create_instance(
    info: &vk::InstanceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: the function of that name has that type.
    linked(vk::StructureType::LOADER_INSTANCE_CREATE_INFO, info.p_next, |p_next| unsafe {
        let create: vk::PFN_vkCreateInstance = transmute(LAYER(Default::default(), c"vkCreateInstance".as_ptr()));
        create(&vk::InstanceCreateInfo { p_next, ..*info }, allocator, out)
    })
}

unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    out: *mut vk::Device,
) -> vk::Result {
    // SAFETY: the function of that name has that type.
    linked(vk::StructureType::LOADER_DEVICE_CREATE_INFO, info.p_next, |p_next| unsafe {
        let create: vk::PFN_vkCreateDevice = transmute(LAYER(Default::default(), c"vkCreateDevice".as_ptr()));
        create(physical, &vk::DeviceCreateInfo { p_next, ..*info }, allocator, out)
    })
}
