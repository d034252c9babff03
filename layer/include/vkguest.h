// vkguest: packs guest GPU shaders into payloads for the Vulkan layer VK_LAYER_VKGUEST_translate.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
// Pointers: one that goes in is null or valid for the length of the call, and is not kept. A null where a value is
// needed gives VKGUEST_STATUS_INVALID. An array that comes out belongs to the object that it came from.
// Threads: an object that a call takes as const may be in use on other threads.
//
// Generated from layer/src/capi. To update it, run `VKGUEST_TEST_BLESS=1 cargo test -p vkguest-layer --test header`.

#ifndef VKGUEST_H
#define VKGUEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <vulkan/vulkan_core.h>

// The layer's name, for `ppEnabledLayerNames` or `VK_INSTANCE_LAYERS`.
#define VKGUEST_LAYER_NAME "VK_LAYER_VKGUEST_translate"

// How far a module's translation has come.
typedef enum VkguestModuleStatus {
    // The device has no module with this payload, or does not have the layer.
    VKGUEST_MODULE_STATUS_UNKNOWN = 0,
    // It is queued or running.
    VKGUEST_MODULE_STATUS_PENDING = 1,
    // Creating a pipeline will not wait for translation.
    VKGUEST_MODULE_STATUS_READY = 2,
    // Creating a pipeline will fail.
    VKGUEST_MODULE_STATUS_FAILED = 3,
} VkguestModuleStatus;

// How a call ended. After a failure, `vkguest_last_error` has the text. Later releases may add values.
typedef enum VkguestStatus {
    VKGUEST_STATUS_OK = 0,
    // The input is damaged, or breaks its own format's rules, or a needed pointer is null.
    VKGUEST_STATUS_INVALID = 1,
    // The input is sound, but uses something that vkguest does not translate.
    VKGUEST_STATUS_UNSUPPORTED = 2,
    // The device lacks a feature that the shader needs.
    VKGUEST_STATUS_MISSING_FEATURE = 3,
    // The input is past a stated limit.
    VKGUEST_STATUS_TOO_LARGE = 4,
    // A bug in vkguest.
    VKGUEST_STATUS_INTERNAL = 5,
} VkguestStatus;

// What a resource is. Later releases may add values.
typedef enum VkguestResourceKind {
    // A uniform buffer that holds `vkguest_bindings_draw_data`.
    VKGUEST_RESOURCE_KIND_DRAW_DATA = 0,
    // A storage buffer that holds the result of `vkguest_gcn_memory_map`.
    VKGUEST_RESOURCE_KIND_MEMORY_MAP = 1,
    // A storage buffer of 64 KiB that stands for GCN's global data share.
    VKGUEST_RESOURCE_KIND_GDS = 2,
    // A guest buffer, bound as a uniform or a storage buffer.
    VKGUEST_RESOURCE_KIND_BUFFER = 3,
    // A guest buffer, bound through a `VkBufferView`.
    VKGUEST_RESOURCE_KIND_TEXEL_BUFFER = 4,
    VKGUEST_RESOURCE_KIND_IMAGE = 5,
    VKGUEST_RESOURCE_KIND_SAMPLER = 6,
} VkguestResourceKind;

// What one draw or dispatch binds. Keep one for each thread: once it has grown, binding allocates nothing.
typedef struct VkguestBindings VkguestBindings;

// The values of hardware registers. One that is not set is zero.
typedef struct VkguestGcnRegisters VkguestGcnRegisters;

// A packed shader. Any number of threads may read it at once.
typedef struct VkguestPacked VkguestPacked;

// A Direct3D register, or the first of a range.
typedef struct VkguestD3dRegister {
    // 'b', 't', 's' or 'u' as in HLSL, or 'c' for the hidden counter of the 'u' register with the same number.
    char kind;
    uint32_t space;
    uint32_t index;
} VkguestD3dRegister;

// Moves a register. `*set` and `*binding` come in with their defaults. It is called only during
// `vkguest_d3d_pack`, on that thread, and must not throw.
typedef void (*VkguestD3dPlace)(void *context,
                                VkShaderStageFlagBits stage,
                                const struct VkguestD3dRegister *d3d_register,
                                uint32_t *set,
                                uint32_t *binding);

// Choices for `vkguest_d3d_pack`. A member that is zero has its default.
typedef struct VkguestD3dOptions {
    VkguestD3dPlace place;
    // The first argument of `place`.
    void *context;
    // The number of descriptors in a range that is declared without a bound. By default 256.
    uint32_t unbounded_count;
    // The pipeline's `rasterizationSamples`, for a pixel shader that asks for it. By default 1.
    uint32_t rasterizer_samples;
    // Makes a pixel shader's `SV_Target1` the second blend source of attachment 0.
    bool dual_source;
} VkguestD3dOptions;

// An input of a vertex shader that comes from a vertex buffer.
typedef struct VkguestD3dAttribute {
    // The semantic's name, such as "TEXCOORD". Direct3D ignores its case.
    const char *semantic;
    uint32_t index;
    // The location for `VkVertexInputAttributeDescription`.
    uint32_t location;
} VkguestD3dAttribute;

// Fills `size` bytes from the guest's `address`, or returns false if any of them is not mapped.
// It is called only during a call that was given it, on that thread, and must not throw.
typedef bool (*VkguestReadMemory)(void *context, uint64_t address, void *bytes, size_t size);

// A shader as the guest has bound it.
typedef struct VkguestGcnShader {
    // The compute, vertex or fragment bit.
    VkShaderStageFlagBits stage;
    // The guest address of the first instruction.
    uint64_t address;
    // The user SGPRs, from s0 upward.
    const uint32_t *user_data;
    size_t user_data_count;
    const struct VkguestGcnRegisters *registers;
    VkguestReadMemory read_memory;
    // The first argument of `read_memory`.
    void *context;
} VkguestGcnShader;

// What to put in one descriptor. The kind of its resource says which members count.
typedef struct VkguestDescriptor {
    // The index in the resource list.
    uint32_t resource;
    // The element of the binding.
    uint32_t element;
    // For a buffer, where the range to bind starts. For an image, the address of level 0, layer 0.
    uint64_t address;
    // For a buffer, the range's size. If it is 0, or nothing is mapped there, bind any buffer of zeros.
    uint64_t size;
    // The guest's V#, T# or S#.
    uint32_t words[8];
    // For a storage image, the one level to view; otherwise -1.
    int32_t level;
} VkguestDescriptor;

// The image and the view that a T# stands for.
typedef struct VkguestImageInfo {
    // The least that the image must be. It has the usage that the shader needs.
    VkImageCreateInfo image;
    // Complete but for its `image`.
    VkImageViewCreateInfo view;
    // The texels from one row of level 0 to the next in guest memory.
    uint32_t pitch;
    // The entry of the tile mode table that says how texels are ordered in guest memory.
    uint32_t tiling_index;
    // The finest level that sampling may use, for `VK_EXT_image_view_min_lod`.
    float min_lod;
} VkguestImageInfo;

// The sampler that an S# stands for.
typedef struct VkguestSamplerInfo {
    // It may ask for `samplerAnisotropy` and `samplerMirrorClampToEdge`.
    VkSamplerCreateInfo sampler;
    // A `VkSamplerReductionMode`. Only a minimum or a maximum needs `VkSamplerReductionModeCreateInfo`.
    int32_t reduction_mode;
    // The entry of the guest's border colour table, or -1. With an entry, `sampler` has transparent black.
    int32_t custom_border_color;
} VkguestSamplerInfo;

// Where a GCN shader's resources go.
typedef struct VkguestGcnOptions {
    uint32_t set;
    // The first binding; the others follow it.
    uint32_t first_binding;
    // If not 0, makes faster code for the buffers that start at a multiple of this, which is the alignment that
    // `vkguest_gcn_bind` will get. The payload is then current only while they stay aligned.
    uint32_t buffer_alignment;
} VkguestGcnOptions;

// A range of guest memory.
typedef struct VkguestGuestRange {
    uint64_t address;
    uint64_t size;
} VkguestGuestRange;

// Guest memory that is contiguous on the device too.
typedef struct VkguestMappedRange {
    uint64_t address;
    uint64_t size;
    // The `VkDeviceAddress` of the first byte. It must equal `address` modulo 8.
    uint64_t device_address;
} VkguestMappedRange;

// One binding of a descriptor set layout.
typedef struct VkguestResource {
    uint32_t set;
    uint32_t binding;
    // The number of descriptors: above 1 where the shader picks one at run time.
    uint32_t count;
    enum VkguestResourceKind kind;
    VkDescriptorType descriptor_type;
    VkShaderStageFlagBits stage;
    // For an image, the type of its view.
    VkImageViewType view_type;
    // Whether an image has several samples in each texel.
    bool multisampled;
    // Whether an image or a sampler is used for depth comparisons.
    bool compare;
    // Whether the shader may read it.
    bool read;
    // Whether the shader may write it.
    bool write;
} VkguestResource;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0".
const char *vkguest_version(void);

// The text of this thread's last failure, in UTF-8; never null. It lasts until the thread's next failure.
const char *vkguest_last_error(void);

// Tells, without waiting, how far the module that was made from `code` has come.
//
// `code` and `code_size` are as in `VkShaderModuleCreateInfo`. After a failure the error's text is in `message`,
// cut to `message_size` bytes with its NUL; `message` may be null. `vkGetDeviceProcAddr` also finds this function
// by its name, if and only if the layer is enabled.
enum VkguestModuleStatus vkguest_module_status(VkDevice device,
                                               const uint32_t *code,
                                               size_t code_size,
                                               char *message,
                                               size_t message_size);

// Packs a compiled shader: the contents of a `.cso` file, or of the blob that a compiler returns.
//
// `options` may be null. After a failure `*packed` is null.
enum VkguestStatus vkguest_d3d_pack(const void *container,
                                    size_t size,
                                    const struct VkguestD3dOptions *options,
                                    struct VkguestPacked **packed);

// The stage that a Direct3D shader was compiled for, or 0 for another guest's.
VkShaderStageFlagBits vkguest_d3d_stage(const struct VkguestPacked *packed);

// For each resource in turn, the register of its first descriptor.
const struct VkguestD3dRegister *vkguest_d3d_registers(const struct VkguestPacked *packed, size_t *count);

// What a vertex shader reads from vertex buffers. Other stages have none.
const struct VkguestD3dAttribute *vkguest_d3d_attributes(const struct VkguestPacked *packed, size_t *count);

// Makes an empty set of bindings.
struct VkguestBindings *vkguest_bindings_create(void);

// Frees a set of bindings, which may be null.
void vkguest_bindings_destroy(struct VkguestBindings *bindings);

// Overwrites `bindings` with what to bind for one draw of a `shader` for which `packed` is current.
//
// `alignment` is the larger of `minStorageBufferOffsetAlignment` and `minUniformBufferOffsetAlignment`.
enum VkguestStatus vkguest_gcn_bind(const struct VkguestPacked *packed,
                                    const struct VkguestGcnShader *shader,
                                    uint32_t alignment,
                                    struct VkguestBindings *bindings);

// For each resource in turn, its `count` descriptors. They last until the next `vkguest_gcn_bind`.
const struct VkguestDescriptor *vkguest_bindings_descriptors(const struct VkguestBindings *bindings, size_t *count);

// The contents of the `VKGUEST_RESOURCE_KIND_DRAW_DATA` buffer. Their size in bytes goes to `size`.
const uint32_t *vkguest_bindings_draw_data(const struct VkguestBindings *bindings, size_t *size);

// Describes the image and the view for a descriptor of an image resource.
//
// `VKGUEST_STATUS_INVALID` means that the guest left the slot empty: bind any view of the resource's type.
enum VkguestStatus vkguest_gcn_image_info(const struct VkguestPacked *packed,
                                          const struct VkguestDescriptor *descriptor,
                                          struct VkguestImageInfo *info);

// Describes the sampler for a descriptor of a sampler resource.
enum VkguestStatus vkguest_gcn_sampler_info(const struct VkguestPacked *packed,
                                            const struct VkguestDescriptor *descriptor,
                                            struct VkguestSamplerInfo *info);

// Makes a set of registers that are all zero.
struct VkguestGcnRegisters *vkguest_gcn_registers_create(void);

// Frees a set of registers, which may be null.
void vkguest_gcn_registers_destroy(struct VkguestGcnRegisters *registers);

// Sets a register by its name in AMD's Sea Islands register reference, such as "COMPUTE_PGM_RSRC1".
enum VkguestStatus vkguest_gcn_registers_set(struct VkguestGcnRegisters *registers, const char *name, uint32_t value);

// Follows a shader's code through guest memory, and packs it. After a failure `*packed` is null.
//
// If `options` is null, the bindings start at 0, in set 1 for a pixel shader and set 0 for the others.
// An instruction that cannot be translated does not fail here: translation names it.
enum VkguestStatus vkguest_gcn_pack(const struct VkguestGcnShader *shader,
                                    const struct VkguestGcnOptions *options,
                                    struct VkguestPacked **packed);

// The guest memory that packing read: code first, then descriptors and pointers to them.
const struct VkguestGuestRange *vkguest_gcn_dependencies(const struct VkguestPacked *packed, size_t *count);

// Whether the payload and the resource list still serve for `shader`. It is meant for each draw.
//
// They do after the code or its buffers have moved, and after constants have changed.
bool vkguest_gcn_is_current(const struct VkguestPacked *packed, const struct VkguestGcnShader *shader);

// Builds the contents of a `VKGUEST_RESOURCE_KIND_MEMORY_MAP` buffer.
//
// `*size` goes in as the room at `table` and comes out as the table's size, in bytes. With a null `table`, only
// the size is given. Ranges that share a 16 KiB page of guest memory must lie equally far apart on the device.
enum VkguestStatus vkguest_gcn_memory_map(const struct VkguestMappedRange *ranges,
                                          size_t range_count,
                                          void *table,
                                          size_t *size);

// Frees a packed shader, which may be null. Modules and pipelines that were made from it live on.
void vkguest_packed_destroy(struct VkguestPacked *packed);

// The payload, for `pCode`. Its size in bytes, for `codeSize`, goes to `code_size`.
const uint32_t *vkguest_packed_payload(const struct VkguestPacked *packed, size_t *code_size);

// The bindings that the pipeline layout must have.
const struct VkguestResource *vkguest_packed_resources(const struct VkguestPacked *packed, size_t *count);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* VKGUEST_H */
