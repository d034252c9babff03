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
    // A file or a folder cannot be written.
    VKGUEST_STATUS_UNWRITABLE = 6,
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
    // A storage buffer that holds `vkguest_bindings_slot_maps`.
    VKGUEST_RESOURCE_KIND_SLOT_MAPS = 7,
    // A storage buffer that holds zeros when the draw or dispatch starts. Its descriptor gives the size.
    VKGUEST_RESOURCE_KIND_WORKSPACE = 8,
} VkguestResourceKind;

// What one draw or dispatch binds. Keep one for each thread: once it has grown, binding allocates nothing.
typedef struct VkguestBindings VkguestBindings;

// What `vkguest_d3d_reflect` found. Any number of threads may read it at once.
typedef struct VkguestD3dReflection VkguestD3dReflection;

// A parsed root signature. Any number of threads may read it at once.
typedef struct VkguestD3dRootSignature VkguestD3dRootSignature;

// The packed versions of a guest's shaders. Any number of threads may use it at once.
typedef struct VkguestGcnCache VkguestGcnCache;

// A PS4 shader from a file: a `Shdr` block, or bare code with the `OrbShdr` footer.
typedef struct VkguestGcnFile VkguestGcnFile;

// The host's shaders for a set of stages. Any number of threads may read it at once.
typedef struct VkguestGcnPackedStages VkguestGcnPackedStages;

// The values of hardware registers.
typedef struct VkguestGcnRegisters VkguestGcnRegisters;

// The values of the methods and launch fields that shaders depend on.
typedef struct VkguestMaxwellRegisters VkguestMaxwellRegisters;

// A packed shader. Any number of threads may read it at once.
typedef struct VkguestPacked VkguestPacked;

// All that translation knows of a device. Any number of threads may read it at once.
typedef struct VkguestTarget VkguestTarget;

// A shader as SPIR-V. Any number of threads may read it at once.
typedef struct VkguestTranslation VkguestTranslation;

// What to put in one descriptor. The kind of its resource says which members count.
typedef struct VkguestDescriptor {
    // The index in the resource list.
    uint32_t resource;
    // The element of the binding.
    uint32_t element;
    // For a buffer, where the range to bind starts. For an image, the address of level 0, layer 0.
    uint64_t address;
    // For a buffer, the range's size. If it is 0, or nothing is mapped there, bind any buffer of zeros.
    // For a workspace, its least size.
    uint64_t size;
    // The guest's own descriptor, such as a V#, T# or S#.
    uint32_t words[8];
    // For a storage image, the one level to view; otherwise -1.
    int32_t level;
} VkguestDescriptor;

// A range of guest memory.
typedef struct VkguestGuestRange {
    uint64_t address;
    uint64_t size;
} VkguestGuestRange;

// Guest memory that a draw streams vertices to.
typedef struct VkguestFeedbackBuffer {
    // The binding for `vkCmdBindTransformFeedbackBuffersEXT`.
    uint32_t binding;
    // The guest address of the buffer's first byte.
    uint64_t address;
    // The buffer's length in bytes.
    uint64_t size;
    // The bytes of it that come before the draw's first vertex.
    uint64_t offset;
} VkguestFeedbackBuffer;

// An image in guest memory, and a view of it. Later releases may add members at the end.
typedef struct VkguestBoundImage {
    // Set it to `sizeof(VkguestBoundImage)` before the call.
    size_t size;
    // The least that the image must be. It has the usage that the shader needs.
    VkImageCreateInfo image;
    // Complete but for its `image`.
    VkImageViewCreateInfo view;
    // The guest address of level 0, layer 0.
    uint64_t address;
    // The guest address of level 1, or 0 if the later levels follow level 0.
    uint64_t mip_address;
    // The texels from one row of level 0 to the next.
    uint32_t pitch;
} VkguestBoundImage;

// A sampler. Later releases may add members at the end.
typedef struct VkguestBoundSampler {
    // Set it to `sizeof(VkguestBoundSampler)` before the call.
    size_t size;
    // It has no chain. It may ask for `samplerAnisotropy` and `samplerMirrorClampToEdge`.
    VkSamplerCreateInfo sampler;
    // A `VkSamplerReductionMode`. If it is not 0, chain a `VkSamplerReductionModeCreateInfo`.
    int32_t reduction_mode;
    // If `borderColor` is a custom one, the bits for a `VkSamplerCustomBorderColorCreateInfoEXT`.
    uint32_t border_color[4];
} VkguestBoundSampler;

// Fills `size` bytes from the guest's `address`, or returns false if any of them is not mapped.
// It is called only during a call that was given it, on that thread, and must not throw.
typedef bool (*VkguestReadMemory)(void *context, uint64_t address, void *bytes, size_t size);

// A shader as the guest has bound it.
typedef struct VkguestGcnShader {
    // The compute, vertex or fragment bit. A draw with any other stage needs `VkguestGcnStages`.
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

// Where a GCN shader's resources go.
typedef struct VkguestGcnOptions {
    uint32_t set;
    // The first binding; the others follow it.
    uint32_t first_binding;
    // If not 0, makes faster code for the buffers that start at a multiple of this, which is the alignment that
    // `vkguest_gcn_bind` will get. The payload is then current only while they stay aligned.
    uint32_t buffer_alignment;
} VkguestGcnOptions;

// What the application knows of its device and of guest memory. Later releases may add members at the end.
typedef struct VkguestGcnEnvironment {
    // `sizeof(VkguestGcnEnvironment)`.
    size_t size;
    // The device's `maxComputeSharedMemorySize`, or 0 for 32 KiB. A shader with more LDS gets a workspace.
    uint32_t shared_bytes;
    // How many slots a table of descriptors has at most, from the shader's pointer on, where neither the code nor
    // a V# limits its index. With 0, such a table is all the mapped memory around the pointer.
    uint32_t table_slots;
    // Guest memory that the GPU writes, and that is not up to date on the CPU. The shader loads from there by itself.
    const struct VkguestGuestRange *gpu_written;
    size_t gpu_written_count;
} VkguestGcnEnvironment;

// What tells payloads apart. Equal ones can share modules and pipelines.
typedef struct VkguestPayloadHash {
    uint8_t bytes[16];
} VkguestPayloadHash;

// One way in which a shader was packed. Give it to `vkguest_gcn_version_release` when the draw is recorded.
typedef struct VkguestGcnVersion {
    // It is not yours to destroy.
    const struct VkguestPacked *packed;
    struct VkguestPayloadHash hash;
    // Keeps `packed` alive, even if the cache drops it or is destroyed.
    const void *owner;
} VkguestGcnVersion;

// What the guest has bound to one hardware stage.
typedef struct VkguestGcnProgram {
    // The guest address of the first instruction.
    uint64_t address;
    // The user SGPRs, from s0 upward.
    const uint32_t *user_data;
    size_t user_data_count;
} VkguestGcnProgram;

// The hardware stages before the rasteriser. Those that `VGT_SHADER_STAGES_EN` leaves out may be all zeros.
typedef struct VkguestGcnStages {
    // The vertex shader of a draw with tessellation.
    struct VkguestGcnProgram ls;
    // The hull shader.
    struct VkguestGcnProgram hs;
    // The vertex or domain shader of a draw with a geometry shader.
    struct VkguestGcnProgram es;
    // The geometry shader.
    struct VkguestGcnProgram gs;
    // The last stage: a geometry shader's copy shader, or else the domain or vertex shader.
    struct VkguestGcnProgram vs;
    const struct VkguestGcnRegisters *registers;
    VkguestReadMemory read_memory;
    // The first argument of `read_memory`.
    void *context;
} VkguestGcnStages;

// One way in which a set of stages was packed. Give it to `vkguest_gcn_stages_version_release` when the draw is recorded.
typedef struct VkguestGcnStagesVersion {
    // It is not yours to destroy.
    const struct VkguestGcnPackedStages *packed;
    // One hash for all its payloads.
    struct VkguestPayloadHash hash;
    // Keeps `packed` alive, even if the cache drops it or is destroyed.
    const void *owner;
} VkguestGcnStagesVersion;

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

// A payload, with all that its module and its pipeline layout need.
typedef struct VkguestListedPayload {
    struct VkguestPayloadHash hash;
    VkShaderStageFlagBits stage;
    // These two are as in `VkShaderModuleCreateInfo`.
    const uint32_t *code;
    size_t code_size;
    const struct VkguestResource *resources;
    size_t resource_count;
} VkguestListedPayload;

// Is shown one payload, which lasts until it returns. It must not throw.
typedef void (*VkguestVisitPayload)(void *context, const struct VkguestListedPayload *payload);

// A Direct3D register, or the first of a range.
typedef struct VkguestD3dRegister {
    // 'b', 't', 's' or 'u' as in HLSL, or 'c' for the hidden counter of the 'u' register with the same number.
    // Options may add two buffers: 'o' is the view offsets, and 'r' the root arguments.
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
    // Bounds each range that is declared without a bound. By default such a range is sized at run time.
    uint32_t unbounded_count;
    // The pipeline's `rasterizationSamples`, for a pixel shader that asks for it. By default 1.
    uint32_t rasterizer_samples;
    // Makes a pixel shader's `SV_Target1` the second blend source of attachment 0.
    bool dual_source;
} VkguestD3dOptions;

// Some of the root arguments, which are up to 64 words of push constants.
typedef struct VkguestD3dRootArgument {
    // 0 for none; 1 for a table, whose word the shader adds to the location's `element`; 2 for root constants;
    // 3 for a root descriptor, whose two words are a buffer's device address.
    uint32_t kind;
    uint32_t first_word;
    uint32_t words;
} VkguestD3dRootArgument;

// Where a shader finds a range of registers. Register `n` of it is descriptor `element + n` of the binding.
typedef struct VkguestD3dLocation {
    uint32_t set;
    uint32_t binding;
    uint32_t element;
    struct VkguestD3dRootArgument root;
    // The word of the view offsets that belongs to element 0 of the binding, or `UINT32_MAX` if there is none.
    uint32_t first_offset;
    // Whether a multisample texture has one sample, and so is bound as a plain texture.
    bool single_sample;
    // The components of a texel that are always 1, a bit each: 8 for an alpha that the view's format lacks.
    // A device without `VK_EXT_robustness2` needs them for a load out of range.
    uint8_t ones;
} VkguestD3dLocation;

// Has the last word on a range of registers. `*location` comes in as the other options made it. It is called only
// during `vkguest_d3d_pack_for_pipeline`, on that thread, and must not throw.
typedef void (*VkguestD3dLocate)(void *context,
                                 VkShaderStageFlagBits stage,
                                 const struct VkguestD3dRegister *d3d_register,
                                 VkDescriptorType descriptor_type,
                                 struct VkguestD3dLocation *location);

// An entry of stream output.
typedef struct VkguestD3dStreamEntry {
    uint32_t stream;
    // Null for a gap.
    const char *semantic;
    uint32_t index;
    // Counted from the output's own first component.
    uint32_t first_component;
    uint32_t components;
    uint32_t buffer;
} VkguestD3dStreamEntry;

// An instance of a class, with the arguments of `ID3D11ClassLinkage::CreateClassInstance`.
typedef struct VkguestD3dClassInstance {
    // Null leaves the slot empty: a call through it does nothing.
    const char *class_name;
    uint32_t constant_buffer;
    uint32_t first_vector;
    uint32_t first_texture;
    uint32_t first_sampler;
} VkguestD3dClassInstance;

// One view of a pipeline with view instancing.
typedef struct VkguestD3dViewInstance {
    // The `SV_ViewID`.
    uint32_t id;
    // Added to `SV_RenderTargetArrayIndex`. Give this and `viewport` to the last stage before the rasteriser only.
    uint32_t layer;
    // Added to `SV_ViewportArrayIndex`.
    uint32_t viewport;
} VkguestD3dViewInstance;

// The pipeline around a shader. A member that is zero has its default. Later releases may add members at the end.
typedef struct VkguestD3dPipeline {
    // `sizeof(VkguestD3dPipeline)`.
    size_t size;
    // Places the registers, instead of `place` and the default rule.
    const struct VkguestD3dRootSignature *root_signature;
    VkguestD3dLocate locate;
    // The first argument of `locate`.
    void *context;
    // The container of the stage before, to whose outputs the inputs are matched by their semantics.
    const void *previous_stage;
    size_t previous_stage_size;
    // Four bytes for each of the first colour targets: the component of the output that each channel takes.
    const uint8_t *output_swizzles;
    size_t output_swizzle_count;
    // Stream output, for the last stage before the rasteriser.
    const struct VkguestD3dStreamEntry *stream_entries;
    size_t stream_entry_count;
    uint32_t stream_strides[4];
    uint32_t rasterized_stream;
    // Reads root arguments from a uniform buffer, whose register's kind is 'r', and not from push constants.
    bool root_buffer;
    // Lets buffer views start anywhere, with a storage buffer of offsets whose register's kind is 'o'.
    bool view_offsets;
    // Runs each 32 threads of a compute shader in step.
    bool lockstep;
    // Makes a pixel shader stand for the sample `sample_pass` alone.
    bool is_sample_pass;
    uint32_t sample_pass;
    // What is in each interface slot of a shader with class linkage.
    const struct VkguestD3dClassInstance *class_instances;
    size_t class_instance_count;
    // Makes the shader draw one view. With null, `SV_ViewID` is the view of Vulkan's multiview.
    const struct VkguestD3dViewInstance *view_instance;
    // The layers of the targets: a higher `SV_RenderTargetArrayIndex` is layer 0. By default 2,048.
    uint32_t target_layers;
    // Where `SV_StencilRef` goes: 0 to the device, which needs `VK_EXT_shader_stencil_export`; 1 to the colour target
    // `stencil_position`; 2 to stencil passes, which word `stencil_position` of the push constants names.
    uint32_t stencil_route;
    uint32_t stencil_position;
} VkguestD3dPipeline;

// A range of registers that a shader declares, and where it was placed.
typedef struct VkguestD3dRange {
    struct VkguestD3dRegister first;
    // The number of registers, or 0 if the range has no bound.
    uint32_t count;
    struct VkguestD3dLocation location;
} VkguestD3dRange;

// An input of a vertex shader that comes from a vertex buffer.
typedef struct VkguestD3dAttribute {
    // The semantic's name, such as "TEXCOORD". Direct3D ignores its case.
    const char *semantic;
    uint32_t index;
    // The location for `VkVertexInputAttributeDescription`.
    uint32_t location;
} VkguestD3dAttribute;

// Some bytes of the `block` of a `VkguestD3dState`. Constant buffers and counters start at a multiple of 256.
typedef struct VkguestD3dView {
    uint64_t address;
    // A texture needs none.
    uint64_t size;
    // Only a texture, a typed buffer and an input element have one.
    VkFormat format;
} VkguestD3dView;

// What is bound to one register. Root constants and root descriptors are buffers, and static samplers are left out.
typedef struct VkguestD3dBinding {
    struct VkguestD3dRegister d3d_register;
    struct VkguestD3dView view;
    // The width of a texture's view, or 0 for a buffer. The view's texels are tightly packed, level after level.
    uint32_t width;
    // In each of these five, 0 counts as 1. A cube has six layers.
    uint32_t height;
    uint32_t depth;
    uint32_t layers;
    uint32_t levels;
    uint32_t samples;
    VkComponentMapping components;
    // For an 's' register, a copy of its `D3D11_SAMPLER_DESC` or `D3D12_SAMPLER_DESC`.
    uint32_t sampler[13];
} VkguestD3dBinding;

// A shader, with the arguments that it is packed with and what is bound for it.
typedef struct VkguestD3dBoundShader {
    VkShaderStageFlagBits stage;
    const void *container;
    size_t container_size;
    // Either may be null.
    const struct VkguestD3dOptions *options;
    const struct VkguestD3dPipeline *pipeline;
    // A register that is left out is empty.
    const struct VkguestD3dBinding *bindings;
    size_t binding_count;
} VkguestD3dBoundShader;

// An element of the input layout.
typedef struct VkguestD3dInputElement {
    const char *semantic;
    uint32_t index;
    // From the element of vertex 0 to the end of its vertex buffer.
    struct VkguestD3dView values;
    uint32_t stride;
    bool per_instance;
    // The `InstanceDataStepRate`.
    uint32_t step_rate;
} VkguestD3dInputElement;

// All that a runtime has set for a draw or a dispatch. Start from zeros. Later releases may add members at the end.
typedef struct VkguestD3dState {
    // `sizeof(VkguestD3dState)`.
    size_t size;
    // A copy of what the views, the indices and the targets hold. Each address is an offset into it.
    const void *block;
    size_t block_size;
    const struct VkguestD3dBoundShader *shaders;
    size_t shader_count;
    const struct VkguestD3dInputElement *elements;
    size_t element_count;
    uint32_t patch_points;
    // The buffers of stream output, each from where the next vertex goes. One of size 0 is not bound.
    struct VkguestD3dView stream_buffers[4];
} VkguestD3dState;

// A target of a draw. It is recorded as rows with no padding, and as zeros where nothing is mapped.
typedef struct VkguestCaptureTarget {
    uint64_t address;
    // `VK_FORMAT_UNDEFINED` if there is no such target.
    VkFormat format;
} VkguestCaptureTarget;

// A draw or a dispatch to record, as the guest gave it. Start from zeros. Later releases may add members at the end.
typedef struct VkguestCaptureInfo {
    // `sizeof(VkguestCaptureInfo)`.
    size_t size;
    // The folder to write to, in UTF-8. It is created, and must be empty if it exists.
    const char *folder;
    // More guest memory to record. For a shader with a memory map, it is all that its pointers may reach.
    const struct VkguestGuestRange *memory;
    size_t memory_count;
    // For a dispatch, its counts. No later member then matters.
    uint32_t groups[3];
    VkPrimitiveTopology topology;
    // The number of vertices, or of indices. For an indirect draw, give the arguments that the GPU would find.
    uint32_t vertex_count;
    uint32_t instance_count;
    // The first vertex, or what is added to each index, apart from what a register adds.
    int32_t base_vertex;
    uint32_t first_instance;
    // The size of an index: 16 or 32, or 0 for a draw that has none.
    uint32_t index_bits;
    uint64_t index_address;
    // The size of the targets. 0 layers count as 1.
    uint32_t width;
    uint32_t height;
    uint32_t layers;
    struct VkguestCaptureTarget color[8];
    struct VkguestCaptureTarget depth;
    VkCompareOp depth_compare;
    // The samples of a pixel. 0 counts as 1.
    uint32_t samples;
    // The pipeline's viewports, of which the range of depth is left out. With none, one covers the targets.
    const VkViewport *viewports;
    size_t viewport_count;
    // The pipeline's blending and write masks, by location. GCN needs none: they follow from its registers.
    const VkPipelineColorBlendAttachmentState *blends;
    size_t blend_count;
    float blend_constants[4];
    // A `VkCullModeFlags`.
    uint32_t cull_mode;
    VkFrontFace front_face;
    // Whether an index of all ones starts a new strip or fan.
    bool primitive_restart;
} VkguestCaptureInfo;

// A shader's fixed settings. Those that its stage lacks are 0. Later releases may add members at the end.
typedef struct VkguestD3dSettings {
    VkShaderStageFlagBits stage;
    uint32_t group_size[3];
    // A geometry shader's `D3D_PRIMITIVE`.
    uint32_t input_primitive;
    // A geometry shader's `D3D_PRIMITIVE_TOPOLOGY`.
    uint32_t output_topology;
    uint32_t max_vertices;
    uint32_t instances;
    uint32_t input_points;
    uint32_t output_points;
    // A `D3D_TESSELLATOR_DOMAIN`.
    uint32_t domain;
    // A `D3D_TESSELLATOR_PARTITIONING`.
    uint32_t partitioning;
    // A `D3D_TESSELLATOR_OUTPUT_PRIMITIVE`.
    uint32_t tessellator_output;
    bool early_tests;
    bool writes_depth;
    bool writes_coverage;
    bool writes_stencil;
    // Whether a pixel shader must be packed and drawn once for each sample, where the targets have several.
    bool needs_sample_passes;
    // The number of class instances that it takes.
    uint32_t interface_slots;
    // The least and the most lanes that `[WaveSize]` allows, or zeros if the shader has none.
    uint32_t wave_sizes[2];
} VkguestD3dSettings;

// One semantic of a signature.
typedef struct VkguestD3dSignatureElement {
    const char *semantic;
    uint32_t index;
    // A `D3D_NAME`.
    uint32_t system_value;
    // A `D3D_REGISTER_COMPONENT_TYPE`: 1 for `uint`, 2 for `int`, 3 for `float`.
    uint32_t component_type;
    uint32_t stream;
    // `UINT32_MAX` if it has no register.
    uint32_t d3d_register;
    // The components of the register that it takes, a bit each.
    uint32_t mask;
} VkguestD3dSignatureElement;

// One parameter of a root signature.
typedef struct VkguestD3dRootParameter {
    // Where the application puts its argument. That of a table is the index in the heap at which it starts.
    struct VkguestD3dRootArgument argument;
    // The `VkShaderStageFlags` of the stages that see it.
    uint32_t stages;
} VkguestD3dRootParameter;

// A sampler that is part of a root signature.
typedef struct VkguestD3dStaticSampler {
    VkSamplerCreateInfo sampler;
    // A `VkSamplerReductionMode`. Only a minimum or a maximum needs `VkSamplerReductionModeCreateInfo`.
    int32_t reduction_mode;
    // The `VkShaderStageFlags` of the stages that see it.
    uint32_t stages;
    struct VkguestD3dRegister d3d_register;
} VkguestD3dStaticSampler;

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
    // The finest level that the view must allow. It is 0, as the shader applies the T#'s limit.
    float min_lod;
} VkguestImageInfo;

// The sampler that an S# stands for.
typedef struct VkguestSamplerInfo {
    // All that the shader needs. It may ask for `samplerAnisotropy`.
    VkSamplerCreateInfo sampler;
    // A `VkSamplerReductionMode`. It is the weighted average, as the shader takes minima and maxima by itself.
    int32_t reduction_mode;
    // The entry of the guest's border colour table to apply. It is -1, for none, as the shader holds the colour.
    int32_t custom_border_color;
} VkguestSamplerInfo;

// The unit in which texels are stored: one texel, a few that share their bytes, or a compressed block.
typedef struct VkguestTexelBlock {
    // Its size in memory.
    uint32_t bytes;
    // Its width and its height in texels.
    uint32_t width;
    uint32_t height;
} VkguestTexelBlock;

// One attribute that a vertex shader expects its fetch shader to load.
typedef struct VkguestGcnVertexInput {
    // The number by which the game knows it.
    uint8_t semantic;
    // The VGPR of its first component.
    uint8_t first_vgpr;
    // How many components are loaded, from 1 to 4.
    uint8_t components;
} VkguestGcnVertexInput;

// Guest memory that is contiguous on the device too.
typedef struct VkguestMappedRange {
    uint64_t address;
    uint64_t size;
    // The `VkDeviceAddress` of the first byte. It must equal `address` modulo 8.
    uint64_t device_address;
} VkguestMappedRange;

// The part of a pipeline that must agree with the translated shaders of a Latte draw.
typedef struct VkguestLattePipeline {
    // A `VkPrimitiveTopology`; or -1 for line loops, quads and polygons, whose indices you must rewrite.
    int32_t topology;
    // Only the first counts, unless the shader exports an index.
    VkViewport viewports[16];
    // `depthClampEnable`.
    bool depth_clamp;
    // `rasterizerDiscardEnable`.
    bool discard;
} VkguestLattePipeline;

// A Latte shader as the guest has bound it.
typedef struct VkguestLatteShader {
    // One of the bits of `vkguest_latte_stages`.
    VkShaderStageFlagBits stage;
    // All 65,536 registers, each at its offset in dwords: a packet's own offset counts from 0x2000 in
    // `SET_CONFIG_REG`, 0xa000 in `SET_CONTEXT_REG`, 0xc000 in `SET_ALU_CONST`, 0xe000 in `SET_RESOURCE`, 0xf000 in
    // `SET_SAMPLER`, 0xf3fc in `SET_CTL_CONST`, 0xf880 in `SET_LOOP_CONST` and 0xf8e0 in `SET_BOOL_CONST`.
    const uint32_t *registers;
    VkguestReadMemory read_memory;
    // The first argument of `read_memory`.
    void *context;
} VkguestLatteShader;

// Where a Latte shader's resources go. Later releases may add members at the end.
typedef struct VkguestLatteOptions {
    // `sizeof(VkguestLatteOptions)`.
    size_t size;
    uint32_t set;
    // The first binding; the others follow it.
    uint32_t first_binding;
} VkguestLatteOptions;

// A vertex input, with the buffer that it reads.
typedef struct VkguestMaxwellVertexInput {
    // `VK_FORMAT_UNDEFINED` if the attribute is inactive, and then all else is zero.
    VkFormat format;
    uint32_t stream;
    uint32_t offset;
    uint32_t stride;
    bool per_instance;
    // How many instances share an element.
    uint32_t divisor;
    // It is empty if the stream is not enabled.
    struct VkguestGuestRange buffer;
} VkguestMaxwellVertexInput;

// Gives the whole run of mapped guest memory that holds `address`, or returns false if there is none.
// By giving a range, the application says that no program indexes from a pointer in it to another mapping.
// It is called only during a call that was given it, on that thread, and must not throw.
typedef bool (*VkguestFindMapping)(void *context, uint64_t address, struct VkguestGuestRange *mapping);

// A shader as the guest has bound it. Later releases may add members at the end.
typedef struct VkguestMaxwellShader {
    // `sizeof(VkguestMaxwellShader)`.
    size_t size;
    // One stage's bit.
    VkShaderStageFlagBits stage;
    // The guest address of the program header, or of a compute shader's code.
    uint64_t address;
    // The program header of the stage before, or 0.
    uint64_t producer;
    // Up to 18 constant banks, from `c[0]` up. One that is not bound has the size 0.
    const struct VkguestGuestRange *constant_buffers;
    size_t constant_buffer_count;
    const struct VkguestMaxwellRegisters *registers;
    VkguestReadMemory read_memory;
    // If it is null, a pointer that has no size goes through the memory map.
    VkguestFindMapping find_mapping;
    // The first argument of both callbacks.
    void *context;
} VkguestMaxwellShader;

// Choices for `vkguest_maxwell_pack`. Later releases may add members at the end.
typedef struct VkguestMaxwellOptions {
    // `sizeof(VkguestMaxwellOptions)`.
    size_t size;
    uint32_t set;
    // The first binding; the others follow it.
    uint32_t first_binding;
    // Where in bank 0 the guest's driver lists its storage buffers, and how many it has room for. Each takes 16 bytes:
    // the address, and then the size in 32 bits.
    uint32_t sized_pointer_offset;
    uint32_t sized_pointer_count;
    // The device's `maxStorageBufferRange`, or 0 for 128 MiB.
    uint32_t buffer_bytes;
} VkguestMaxwellOptions;

// How a pipeline draws to one colour target.
typedef struct VkguestColorAttachment {
    // The format of the attachment's view, whose texels have the guest's bytes; `VK_FORMAT_UNDEFINED` if it is off.
    VkFormat format;
    // The write mask and the blending.
    VkPipelineColorBlendAttachmentState blend;
    // The blend constants, in the order of this target's channels.
    float blend_constants[4];
} VkguestColorAttachment;

// One of the host's shaders for a set of stages.
typedef struct VkguestGcnHostShader {
    VkShaderStageFlagBits stage;
    struct VkguestPayloadHash hash;
    // For its payload and its resources. It is not yours to destroy, and is checked and bound only through the set.
    const struct VkguestPacked *packed;
} VkguestGcnHostShader;

// The device that the application is about to create. Later releases may add members at the end.
typedef struct VkguestTargetInfo {
    // `sizeof(VkguestTargetInfo)`.
    size_t size;
    // The loader's `vkGetInstanceProcAddr`. The library links to no Vulkan function.
    PFN_vkGetInstanceProcAddr get_instance_proc_addr;
    VkInstance instance;
    // The `apiVersion` that the instance was created with: 1.1 or later.
    uint32_t api_version;
    VkPhysicalDevice physical_device;
    // What the application itself needs of the device. It is not changed.
    const VkDeviceCreateInfo *device_info;
    // Features to neither turn on nor use, by their Vulkan names with commas between; or null.
    const char *disabled_features;
} VkguestTargetInfo;

// Zeros are the defaults. Later releases may add members at the end.
typedef struct VkguestTranslateOptions {
    // `sizeof(VkguestTranslateOptions)`.
    size_t size;
    // For the last stage before the rasteriser: the pixel shader that follows, which may need outputs written twice.
    const struct VkguestTranslation *pixel_shader;
    // Turns the optimiser off.
    bool no_optimiser;
    // Keeps the lanes of every wave together, even where that is proved needless.
    bool exact_waves;
    // Lets the driver fuse products with sums. That is faster, and changes last bits; positions stay exact.
    bool fuse_multiply_adds;
} VkguestTranslateOptions;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0".
const char *vkguest_version(void);

// The text of this thread's last failure, in UTF-8; never null. It lasts until the thread's next failure.
//
// A pipeline or a shader object that fails because a payload cannot be translated counts as one.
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

// Makes an empty set of bindings.
struct VkguestBindings *vkguest_bindings_create(void);

// Frees a set of bindings, which may be null.
void vkguest_bindings_destroy(struct VkguestBindings *bindings);

// For each resource in turn, its `count` descriptors. They last until the next call that binds.
const struct VkguestDescriptor *vkguest_bindings_descriptors(const struct VkguestBindings *bindings, size_t *count);

// The contents of the `VKGUEST_RESOURCE_KIND_DRAW_DATA` buffer. Their size in bytes goes to `size`.
const uint32_t *vkguest_bindings_draw_data(const struct VkguestBindings *bindings, size_t *size);

// The contents of the `VKGUEST_RESOURCE_KIND_SLOT_MAPS` buffer. Their size in bytes goes to `size`.
const uint32_t *vkguest_bindings_slot_maps(const struct VkguestBindings *bindings, size_t *size);

// The guest memory that binding read on the CPU, in no order. If the GPU writes any of it, bring it up to
// date and bind again, or pack again and name it in `gpu_written`.
const struct VkguestGuestRange *vkguest_bindings_reads(const struct VkguestBindings *bindings, size_t *count);

// The buffers to bind for transform feedback, which must then be active during the draw.
const struct VkguestFeedbackBuffer *vkguest_bindings_feedback(const struct VkguestBindings *bindings, size_t *count);

// Describes the image and the view for the descriptor `index`, which is that of an image resource.
//
// `VKGUEST_STATUS_INVALID` means that the guest left the slot empty: bind any view of the resource's type.
enum VkguestStatus vkguest_bindings_image(const struct VkguestBindings *bindings,
                                          size_t index,
                                          struct VkguestBoundImage *image);

// Describes the sampler for the descriptor `index`, which is that of a sampler resource.
enum VkguestStatus vkguest_bindings_sampler(const struct VkguestBindings *bindings,
                                            size_t index,
                                            struct VkguestBoundSampler *sampler);

// The format of the view for the descriptor `index`, or `VK_FORMAT_UNDEFINED` if that is not a texel buffer.
VkFormat vkguest_bindings_texel_format(const struct VkguestBindings *bindings, size_t index);

// Makes a cache that keeps up to `capacity` versions, or with 0 up to 16,384. It drops those used longest ago.
struct VkguestGcnCache *vkguest_gcn_cache_create(size_t capacity);

// Frees a cache, which may be null.
void vkguest_gcn_cache_destroy(struct VkguestGcnCache *cache);

// Gives a version that is current for `shader`. It is meant for each draw.
//
// If the cache has none, it packs one as `vkguest_gcn_pack_in` does. After a failure `*version` holds zeros.
enum VkguestStatus vkguest_gcn_cache_find_or_pack(const struct VkguestGcnCache *cache,
                                                  const struct VkguestGcnShader *shader,
                                                  const struct VkguestGcnOptions *options,
                                                  const struct VkguestGcnEnvironment *environment,
                                                  struct VkguestGcnVersion *version);

// Lets go of a version, and clears it. It may be null, or cleared already.
void vkguest_gcn_version_release(struct VkguestGcnVersion *version);

// Drops the versions at the address of `shader`, so that the next draw packs it again, as with other options.
enum VkguestStatus vkguest_gcn_cache_forget(const struct VkguestGcnCache *cache, const struct VkguestGcnShader *shader);

// As `vkguest_gcn_cache_find_or_pack`, for a set of stages.
enum VkguestStatus vkguest_gcn_cache_find_or_pack_stages(const struct VkguestGcnCache *cache,
                                                         const struct VkguestGcnStages *stages,
                                                         const struct VkguestGcnOptions *options,
                                                         const struct VkguestGcnEnvironment *environment,
                                                         struct VkguestGcnStagesVersion *version);

// Lets go of a version of a set of stages, and clears it. It may be null, or cleared already.
void vkguest_gcn_stages_version_release(struct VkguestGcnStagesVersion *version);

// As `vkguest_gcn_cache_forget`, for the set of stages with these addresses.
enum VkguestStatus vkguest_gcn_cache_forget_stages(const struct VkguestGcnCache *cache,
                                                   const struct VkguestGcnStages *stages);

// Writes the cache's payloads as bytes, for the next run to load.
//
// `*size` goes in as the room at `bytes` and comes out as the size that is needed. With a null `bytes`, only that is
// given. With too little room, as when another thread has packed in between, the call fails.
enum VkguestStatus vkguest_gcn_cache_save(const struct VkguestGcnCache *cache, void *bytes, size_t *size);

// Takes the payloads that an earlier run has saved, in place of any loaded before. After a failure it takes none.
enum VkguestStatus vkguest_gcn_cache_load(const struct VkguestGcnCache *cache, const void *bytes, size_t size);

// Shows each distinct payload to `visit`, so that modules and pipelines can be made at start-up. Those of this run
// come first, and then those that were loaded. `visit` may call the cache.
enum VkguestStatus vkguest_gcn_cache_list(const struct VkguestGcnCache *cache,
                                          VkguestVisitPayload visit,
                                          void *context);

// Shows a stored payload of any guest to `visit`, with its stage and its resources. `code` and `code_size` are as in
// `VkShaderModuleCreateInfo`.
enum VkguestStatus vkguest_payload_describe(const uint32_t *code,
                                            size_t code_size,
                                            VkguestVisitPayload visit,
                                            void *context);

// Gives the hash by which logs, dumps and replacements know a payload of any guest. They print its bytes in order.
enum VkguestStatus vkguest_payload_hash(const uint32_t *code, size_t code_size, struct VkguestPayloadHash *hash);

// Packs a compiled shader: the contents of a `.cso` file, or of the blob that a compiler returns.
//
// `options` may be null. After a failure `*packed` is null.
enum VkguestStatus vkguest_d3d_pack(const void *container,
                                    size_t size,
                                    const struct VkguestD3dOptions *options,
                                    struct VkguestPacked **packed);

// As `vkguest_d3d_pack`, with a root signature, stream output or the stage before. `pipeline` may be null.
enum VkguestStatus vkguest_d3d_pack_for_pipeline(const void *container,
                                                 size_t size,
                                                 const struct VkguestD3dOptions *options,
                                                 const struct VkguestD3dPipeline *pipeline,
                                                 struct VkguestPacked **packed);

// The stage that a Direct3D shader was compiled for, or 0 for another guest's.
VkShaderStageFlagBits vkguest_d3d_stage(const struct VkguestPacked *packed);

// For each resource in turn, the register of its first descriptor.
const struct VkguestD3dRegister *vkguest_d3d_registers(const struct VkguestPacked *packed, size_t *count);

// Where each range was placed, in the order of the registers. It also has the ranges that need no descriptor.
const struct VkguestD3dRange *vkguest_d3d_ranges(const struct VkguestPacked *packed, size_t *count);

// What a vertex shader reads from vertex buffers. Other stages have none.
const struct VkguestD3dAttribute *vkguest_d3d_attributes(const struct VkguestPacked *packed, size_t *count);

// Writes a capture of a draw, or of a dispatch if `state` has a compute shader.
enum VkguestStatus vkguest_d3d_capture(const struct VkguestD3dState *state, const struct VkguestCaptureInfo *info);

// Finds an instance that a compiled shader declares, as `ID3D11ClassLinkage::GetClassInstance` does.
//
// `index` picks from an array of instances, and is otherwise 0. The result's `class_name` points into `container`.
enum VkguestStatus vkguest_d3d_declared_instance(const void *container,
                                                 size_t size,
                                                 const char *instance_name,
                                                 uint32_t index,
                                                 struct VkguestD3dClassInstance *instance);

// Reads a compiled shader's signatures and settings. After a failure `*reflection` is null.
enum VkguestStatus vkguest_d3d_reflect(const void *container, size_t size, struct VkguestD3dReflection **reflection);

// Frees a reflection, which may be null.
void vkguest_d3d_reflection_destroy(struct VkguestD3dReflection *reflection);

// The shader's fixed settings, which belong to `reflection`.
const struct VkguestD3dSettings *vkguest_d3d_reflection_settings(const struct VkguestD3dReflection *reflection);

// The elements of the input signature (0), the output signature (1) or the patch constants (2).
const struct VkguestD3dSignatureElement *vkguest_d3d_reflection_signature(const struct VkguestD3dReflection *reflection,
                                                                          uint32_t signature,
                                                                          size_t *count);

// Reads a serialised root signature, or the one that is embedded in a compiled shader.
//
// After a failure `*signature` is null.
enum VkguestStatus vkguest_d3d_root_signature_create(const void *container,
                                                     size_t size,
                                                     struct VkguestD3dRootSignature **signature);

// Frees a root signature, which may be null. Shaders that were packed with it live on.
void vkguest_d3d_root_signature_destroy(struct VkguestD3dRootSignature *signature);

// The `D3D12_ROOT_SIGNATURE_FLAGS`.
uint32_t vkguest_d3d_root_signature_flags(const struct VkguestD3dRootSignature *signature);

// The size of the layout's one range of push constants, which starts at byte 0.
uint32_t vkguest_d3d_root_signature_argument_bytes(const struct VkguestD3dRootSignature *signature);

// The parameters, in Direct3D's order.
const struct VkguestD3dRootParameter *vkguest_d3d_root_signature_parameters(const struct VkguestD3dRootSignature *signature,
                                                                            size_t *count);

// The static samplers, in the order of the elements of set 2, binding 0.
const struct VkguestD3dStaticSampler *vkguest_d3d_root_signature_static_samplers(const struct VkguestD3dRootSignature *signature,
                                                                                 size_t *count);

// Whether a draw with this state may send its stencil reference to a colour target.
bool vkguest_d3d_fits_stencil_target(const VkPipelineDepthStencilStateCreateInfo *state);

// Sets `*count` to the number of stencil passes of a draw, and writes the words of the first `capacity` of them.
//
// The low byte of a word is the stencil reference to draw with. `primitives` is how many the draw has, at most. Give 0
// if that is not known, or with several instances, tessellation or a geometry shader.
enum VkguestStatus vkguest_d3d_stencil_passes(const VkPipelineDepthStencilStateCreateInfo *state,
                                              uint32_t primitives,
                                              uint32_t *words,
                                              size_t capacity,
                                              size_t *count);

// Overwrites `bindings` with what to bind for one draw of a `shader` for which `packed` is current.
//
// `alignment` is the device's `minStorageBufferOffsetAlignment`.
enum VkguestStatus vkguest_gcn_bind(const struct VkguestPacked *packed,
                                    const struct VkguestGcnShader *shader,
                                    uint32_t alignment,
                                    struct VkguestBindings *bindings);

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

// Describes how guest memory holds the texels of an image's descriptor, or the elements of a buffer's.
enum VkguestStatus vkguest_gcn_texel_block(const struct VkguestPacked *packed,
                                           const struct VkguestDescriptor *descriptor,
                                           struct VkguestTexelBlock *block);

// How many PS4 shaders a file holds, such as an archive or a program. Some may turn out to be damaged.
size_t vkguest_gcn_file_count(const void *bytes, size_t size);

// Reads the shader at `index`, counted from 0, of a file. After a failure `*file` is null.
enum VkguestStatus vkguest_gcn_file_parse(const void *bytes, size_t size, size_t index, struct VkguestGcnFile **file);

// Frees a shader from a file, which may be null.
void vkguest_gcn_file_destroy(struct VkguestGcnFile *file);

// Makes the attributes of `pixel` read the exports of `vertex` that have the same semantic.
enum VkguestStatus vkguest_gcn_file_link(struct VkguestGcnFile *pixel, const struct VkguestGcnFile *vertex);

// Gives the shader, with the file's registers and with made-up user data and memory, for `vkguest_gcn_pack`. It
// points into `file`.
//
// To draw with it, put its code and its fetch shader in your own guest memory, and replace all but the registers.
enum VkguestStatus vkguest_gcn_file_shader(const struct VkguestGcnFile *file, struct VkguestGcnShader *shader);

// The code, and the constants and footer that follow it.
const void *vkguest_gcn_file_code(const struct VkguestGcnFile *file, size_t *size);

// A fetch shader that loads input n through the nth V# of the vertex buffer table. Its size is 0 if none is called.
const void *vkguest_gcn_file_fetch_shader(const struct VkguestGcnFile *file, size_t *size);

// The attributes that a vertex shader's fetch shader loads.
const struct VkguestGcnVertexInput *vkguest_gcn_file_vertex_inputs(const struct VkguestGcnFile *file, size_t *count);

// One line on something that was made up because the file does not say it; null past the last.
const char *vkguest_gcn_file_assumption(const struct VkguestGcnFile *file, size_t index);

// Follows a shader's code through guest memory, and packs it. After a failure `*packed` is null.
//
// If `options` is null, the bindings start at 0, in set 1 for a pixel shader and set 0 for the others.
// An instruction that cannot be translated does not fail here: translation names it.
enum VkguestStatus vkguest_gcn_pack(const struct VkguestGcnShader *shader,
                                    const struct VkguestGcnOptions *options,
                                    struct VkguestPacked **packed);

// As `vkguest_gcn_pack`, in an `environment`, which may be null.
enum VkguestStatus vkguest_gcn_pack_in(const struct VkguestGcnShader *shader,
                                       const struct VkguestGcnOptions *options,
                                       const struct VkguestGcnEnvironment *environment,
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

// The offset of a register by its name in AMD's R6xx/R7xx register reference, such as "SQ_PGM_START_PS"; or -1.
int32_t vkguest_latte_register_offset(const char *name);

// The `VkShaderStageFlags` of the draw or dispatch that the 65,536 `registers` describe. Pack a shader for each bit.
uint32_t vkguest_latte_stages(const uint32_t *registers);

// Gives the state that goes with the translated shaders of the draw that the 65,536 `registers` describe.
enum VkguestStatus vkguest_latte_pipeline(const uint32_t *registers, struct VkguestLattePipeline *pipeline);

// Reads a shader's code from guest memory, and packs it. After a failure `*packed` is null.
//
// If `options` is null, the bindings start at 0: in set 1 for a pixel shader, 2 for a geometry shader and else 0.
// An instruction that cannot be translated does not fail here: translation names it.
enum VkguestStatus vkguest_latte_pack(const struct VkguestLatteShader *shader,
                                      const struct VkguestLatteOptions *options,
                                      struct VkguestPacked **packed);

// Whether the payload and the resource list still serve for `shader`. It is meant for each draw.
//
// They do after the code, buffers or textures have moved, and after constants or ordinary samplers have changed.
bool vkguest_latte_is_current(const struct VkguestPacked *packed, const struct VkguestLatteShader *shader);

// Overwrites `bindings` with what to bind for one draw of a `shader` for which `packed` is current.
//
// `alignment` is the device's `minStorageBufferOffsetAlignment`. A descriptor's `words` are the seven of a texture's
// resource, or the three of a sampler.
enum VkguestStatus vkguest_latte_bind(const struct VkguestPacked *packed,
                                      const struct VkguestLatteShader *shader,
                                      uint32_t alignment,
                                      struct VkguestBindings *bindings);

// Writes a capture of the draw or the dispatch that the registers of `shader` describe. It may be any one of its stages.
enum VkguestStatus vkguest_latte_capture(const struct VkguestLatteShader *shader,
                                         const struct VkguestCaptureInfo *info);

// Makes a set of registers that are all zero.
struct VkguestMaxwellRegisters *vkguest_maxwell_registers_create(void);

// Frees a set of registers, which may be null.
void vkguest_maxwell_registers_destroy(struct VkguestMaxwellRegisters *registers);

// Sets a register by NVIDIA's name for it, such as "SET_PATCH" or "SET_VERTEX_ATTRIBUTE_A(3)".
enum VkguestStatus vkguest_maxwell_registers_set(struct VkguestMaxwellRegisters *registers,
                                                 const char *name,
                                                 uint32_t value);

// Sets a register by the byte offset of its method. Every method is accepted; the result says whether shaders depend
// on it.
bool vkguest_maxwell_registers_set_method(struct VkguestMaxwellRegisters *registers, uint32_t method, uint32_t value);

// Takes what a compute shader depends on from the 64 words of its launch descriptor (QMD).
enum VkguestStatus vkguest_maxwell_registers_set_launch(struct VkguestMaxwellRegisters *registers,
                                                        const uint32_t *descriptor);

// Describes the vertex input at a location from 0 to 31.
enum VkguestStatus vkguest_maxwell_vertex_input(const struct VkguestMaxwellRegisters *registers,
                                                uint32_t location,
                                                struct VkguestMaxwellVertexInput *input);

// Follows a shader's code through guest memory, and packs it. After a failure `*packed` is null.
//
// If `options` is null, the bindings start at 0, in set 0 for a compute or vertex shader, and in sets 1 to 4 for a
// pixel, geometry, hull and domain shader.
enum VkguestStatus vkguest_maxwell_pack(const struct VkguestMaxwellShader *shader,
                                        const struct VkguestMaxwellOptions *options,
                                        struct VkguestPacked **packed);

// The guest memory that packing read: the header and the code, and then constants and descriptors.
const struct VkguestGuestRange *vkguest_maxwell_dependencies(const struct VkguestPacked *packed, size_t *count);

// Whether the payload and the resource list still serve for `shader`. It is meant for each draw.
//
// They do after the code, its buffers or its textures have moved, and after constants have changed.
bool vkguest_maxwell_is_current(const struct VkguestPacked *packed, const struct VkguestMaxwellShader *shader);

// Overwrites `bindings` with what to bind for one draw of a `shader` for which `packed` is current.
//
// `alignment` is the device's `minStorageBufferOffsetAlignment`.
enum VkguestStatus vkguest_maxwell_bind(const struct VkguestPacked *packed,
                                        const struct VkguestMaxwellShader *shader,
                                        uint32_t alignment,
                                        struct VkguestBindings *bindings);

// Writes a capture of the draw or the dispatch whose stages are the `count` `shaders`, which share their registers.
// Memory is read through the callbacks of the first.
enum VkguestStatus vkguest_maxwell_capture(const struct VkguestMaxwellShader *const *shaders,
                                           size_t count,
                                           const struct VkguestCaptureInfo *info);

// Frees a packed shader, which may be null. Modules and pipelines that were made from it live on.
void vkguest_packed_destroy(struct VkguestPacked *packed);

// The payload, for `pCode`. Its size in bytes, for `codeSize`, goes to `code_size`.
const uint32_t *vkguest_packed_payload(const struct VkguestPacked *packed, size_t *code_size);

// The bindings that the pipeline layout must have.
const struct VkguestResource *vkguest_packed_resources(const struct VkguestPacked *packed, size_t *count);

// Makes a set of registers that are all zero.
struct VkguestGcnRegisters *vkguest_gcn_registers_create(void);

// Makes a copy of a set of registers, such as a file's. For null it gives null.
struct VkguestGcnRegisters *vkguest_gcn_registers_clone(const struct VkguestGcnRegisters *registers);

// Frees a set of registers, which may be null.
void vkguest_gcn_registers_destroy(struct VkguestGcnRegisters *registers);

// Sets a register by its name in AMD's Sea Islands register reference, such as "COMPUTE_PGM_RSRC1".
enum VkguestStatus vkguest_gcn_registers_set(struct VkguestGcnRegisters *registers, const char *name, uint32_t value);

// Sets `count` registers from `offset` upward, as one packet of the command stream does. Every offset is accepted.
//
// `offset` counts dwords. A packet's own offset counts from 0x2c00 in `SET_SH_REG`, from 0xa000 in
// `SET_CONTEXT_REG`, and from 0xc000 in `SET_UCONFIG_REG`.
enum VkguestStatus vkguest_gcn_registers_set_run(struct VkguestGcnRegisters *registers,
                                                 uint32_t offset,
                                                 const uint32_t *values,
                                                 size_t count);

// Names the vertex shader's user SGPRs to which an indirect draw's packet sends its base vertex and its first
// instance. The shader then takes them from Vulkan's draw. Pass -1 for none, as for a direct draw.
enum VkguestStatus vkguest_gcn_registers_set_indirect_sgprs(struct VkguestGcnRegisters *registers,
                                                            int32_t base_vertex,
                                                            int32_t first_instance);

// Gives the guest address of an indirect draw's arguments. Pass 0 again for a direct draw.
//
// Only a tessellated draw with a workspace needs it. Binding then reads the draw's size there, and lists that in
// `vkguest_bindings_reads`.
enum VkguestStatus vkguest_gcn_registers_set_indirect_arguments(struct VkguestGcnRegisters *registers,
                                                                uint64_t address);

// Gives the viewport to set, of the 16 that a vertex shader can pick from. Returns false past those, and while
// `PA_CL_VTE_CNTL` has never been set, when the viewport is the application's own.
bool vkguest_gcn_registers_viewport(const struct VkguestGcnRegisters *registers, uint32_t index, VkViewport *viewport);

// The pipeline's `depthClampEnable`.
bool vkguest_gcn_registers_depth_clamp(const struct VkguestGcnRegisters *registers);

// Gives the topology of the pipeline that `vkguest_gcn_pack_stages` packs for. Returns false for a line loop or a quad
// strip, which Vulkan lacks.
bool vkguest_gcn_registers_topology(const struct VkguestGcnRegisters *registers, VkPrimitiveTopology *topology);

// The pipeline's `patchControlPoints`; 0 without tessellation.
uint32_t vkguest_gcn_registers_patch_control_points(const struct VkguestGcnRegisters *registers);

// Describes colour target `index`. It fails for a format that Vulkan cannot draw to, and for blending that Vulkan
// cannot do in the format's order.
enum VkguestStatus vkguest_gcn_registers_color_attachment(const struct VkguestGcnRegisters *registers,
                                                          uint32_t index,
                                                          struct VkguestColorAttachment *attachment);

// Follows the code of each stage that is on, and packs them all. After a failure `*packed` is null.
//
// `options` and `environment` are as for `vkguest_gcn_pack_in`. All the shaders' resources go in one descriptor set.
enum VkguestStatus vkguest_gcn_pack_stages(const struct VkguestGcnStages *stages,
                                           const struct VkguestGcnOptions *options,
                                           const struct VkguestGcnEnvironment *environment,
                                           struct VkguestGcnPackedStages **packed);

// Frees a packed set of stages, which may be null. Modules and pipelines that were made from it live on.
void vkguest_gcn_stages_destroy(struct VkguestGcnPackedStages *packed);

// One shader for each of the pipeline's stages before the rasteriser, in their order. They need not be the guest's.
const struct VkguestGcnHostShader *vkguest_gcn_stages_shaders(const struct VkguestGcnPackedStages *packed,
                                                              size_t *count);

// Whether all the payloads and resource lists still serve for `stages`. It is meant for each draw.
bool vkguest_gcn_stages_are_current(const struct VkguestGcnPackedStages *packed, const struct VkguestGcnStages *stages);

// As `vkguest_gcn_bind`, for the shader at `index` of a set that is current for `stages`.
enum VkguestStatus vkguest_gcn_stages_bind(const struct VkguestGcnPackedStages *packed,
                                           size_t index,
                                           const struct VkguestGcnStages *stages,
                                           uint32_t alignment,
                                           struct VkguestBindings *bindings);

// Writes a capture: a draw of `stages`, with the pixel `shader` if that is not null; or with null `stages`, a dispatch of
// `shader`. A draw's memory is read through the callback of `stages`.
enum VkguestStatus vkguest_gcn_capture(const struct VkguestGcnStages *stages,
                                       const struct VkguestGcnShader *shader,
                                       const struct VkguestCaptureInfo *info);

// Finds what translation can use on a device. After a failure `*target` is null.
//
// Translations are right only on a device that was created with `vkguest_target_device_info`.
enum VkguestStatus vkguest_target_create(const struct VkguestTargetInfo *info, struct VkguestTarget **target);

// Frees a target, which may be null. Its translations live on.
void vkguest_target_destroy(struct VkguestTarget *target);

// What to give to `vkCreateDevice`: the application's own, and each feature and extension that translation uses.
//
// It may point to all that the application's `device_info` pointed to, which must therefore still exist.
const VkDeviceCreateInfo *vkguest_target_device_info(const struct VkguestTarget *target);

// The Vulkan names of the features and properties that translations for it may rely on.
const char *const *vkguest_target_features(const struct VkguestTarget *target, size_t *count);

// Translates a payload, which `code` and `code_size` give as in `VkShaderModuleCreateInfo`.
//
// With a null `target` it is for a desktop GPU with subgroups of 32, as `vkguest translate` has it. `options` may be
// null. After a failure `*translation` is null.
enum VkguestStatus vkguest_translate(const struct VkguestTarget *target,
                                     const uint32_t *code,
                                     size_t code_size,
                                     const struct VkguestTranslateOptions *options,
                                     struct VkguestTranslation **translation);

// Frees a translation, which may be null. Modules and pipelines that were made from it live on.
void vkguest_translation_destroy(struct VkguestTranslation *translation);

// The SPIR-V, for `pCode`. Its size in bytes, for `codeSize`, goes to `code_size`.
const uint32_t *vkguest_translation_code(const struct VkguestTranslation *translation, size_t *code_size);

// Whether a pixel shader is right only after a stage that was translated with it as `pixel_shader`.
//
// If not, that option changes nothing, so one translation of the earlier stage serves all such pixel shaders.
bool vkguest_translation_needs_link(const struct VkguestTranslation *translation);

// Fills in a pipeline's stage, but for its `module`. Its chain, which may ask for a subgroup size, is the translation's.
enum VkguestStatus vkguest_translation_stage(const struct VkguestTranslation *translation,
                                             VkPipelineShaderStageCreateInfo *stage);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* VKGUEST_H */
