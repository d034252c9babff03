// Runs a GCN compute shader through vkguest, as an emulator would.
//
//     cc dispatch.c -o dispatch $(pkg-config --cflags --libs vkguest)
//
// With NO_LAYER it translates by itself, and needs nothing but a driver when it runs:
//
//     cc -DNO_LAYER dispatch.c -o dispatch $(pkg-config --cflags --libs vkguest-static)

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vkguest.h>

#define CHECK(condition, why) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "line %d: %s\n", __LINE__, why); \
            exit(1); \
        } \
    } while (0)
#define VK(call) CHECK((call) == VK_SUCCESS, #call)
#define GUEST(call) CHECK((call) == VKGUEST_STATUS_OK, vkguest_last_error())

enum { GUEST_BASE = 0x100000, GUEST_SIZE = 0x10000, CODE = GUEST_BASE, COUNT = 256, MOST_RESOURCES = 8 };

// Multiplies each element of the buffer in s[0:3] by s4.
static const uint32_t SHADER[] = {
    0x8f068605,             // s_lshl_b32 s6, s5, 6
    0x4a000006,             // v_add_i32 v0, vcc, s6, v0
    0xe0302000, 0x80000100, // buffer_load_dword v1, v0, s[0:3], 0 idxen
    0xbf8c0f70,             // s_waitcnt vmcnt(0)
    0xd2d20001, 0x00000901, // v_mul_lo_u32 v1, v1, s4
    0xe0702000, 0x80000100, // buffer_store_dword v1, v0, s[0:3], 0 idxen
    0xbf810000,             // s_endpgm
};

typedef struct {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    VkQueue queue;
    uint32_t queue_family, alignment;
    VkguestTarget *target; // Only without the layer.
} Gpu;

typedef struct {
    VkBuffer handle;
    VkDeviceMemory memory;
    char *bytes;
} Buffer;

typedef struct {
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkPipeline handle;
} Pipeline;

// The application asks for no feature: vkguest adds what translated code needs.
static Gpu open_gpu(void) {
    Gpu gpu = {0};
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_1};
    VkInstanceCreateInfo instance = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
#ifndef NO_LAYER
    const char *layer = VKGUEST_LAYER_NAME;
    instance.enabledLayerCount = 1;
    instance.ppEnabledLayerNames = &layer;
#endif
    CHECK(vkCreateInstance(&instance, NULL, &gpu.instance) == VK_SUCCESS, "no instance; run `vkguest doctor`");
    uint32_t count = 1;
    CHECK(vkEnumeratePhysicalDevices(gpu.instance, &count, &gpu.physical) >= 0 && count, "there is no device");

    VkQueueFamilyProperties families[16];
    count = 16;
    vkGetPhysicalDeviceQueueFamilyProperties(gpu.physical, &count, families);
    while (!(families[gpu.queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT))
        CHECK(++gpu.queue_family < count, "there is no compute queue");
    VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
        .queueFamilyIndex = gpu.queue_family, .queueCount = 1, .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo device = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
#ifdef NO_LAYER
    VkguestTargetInfo target = {
        sizeof target, vkGetInstanceProcAddr, gpu.instance, application.apiVersion, gpu.physical, &device, NULL};
    GUEST(vkguest_target_create(&target, &gpu.target));
    device = *vkguest_target_device_info(gpu.target);
#endif
    VK(vkCreateDevice(gpu.physical, &device, NULL, &gpu.device));
    vkGetDeviceQueue(gpu.device, gpu.queue_family, 0, &gpu.queue);

    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(gpu.physical, &properties);
    VkDeviceSize storage = properties.limits.minStorageBufferOffsetAlignment;
    VkDeviceSize uniform = properties.limits.minUniformBufferOffsetAlignment;
    gpu.alignment = (uint32_t)(storage > uniform ? storage : uniform);
    return gpu;
}

static Buffer create_buffer(const Gpu *gpu, VkDeviceSize size) {
    Buffer buffer;
    VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT};
    VK(vkCreateBuffer(gpu->device, &info, NULL, &buffer.handle));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(gpu->device, buffer.handle, &needs);
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(gpu->physical, &memory);
    const VkMemoryPropertyFlags wanted = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1) || (memory.memoryTypes[type].propertyFlags & wanted) != wanted)
        CHECK(++type < memory.memoryTypeCount, "there is no coherent memory");
    VkMemoryAllocateInfo allocation = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size, .memoryTypeIndex = type};
    VK(vkAllocateMemory(gpu->device, &allocation, NULL, &buffer.memory));
    VK(vkBindBufferMemory(gpu->device, buffer.handle, buffer.memory, 0));
    VK(vkMapMemory(gpu->device, buffer.memory, 0, VK_WHOLE_SIZE, 0, (void **)&buffer.bytes));
    memset(buffer.bytes, 0, size);
    return buffer;
}

static void destroy_buffer(const Gpu *gpu, Buffer buffer) {
    vkDestroyBuffer(gpu->device, buffer.handle, NULL);
    vkFreeMemory(gpu->device, buffer.memory, NULL);
}

static bool is_mapped(uint64_t address, uint64_t size) {
    return address >= GUEST_BASE && size <= GUEST_SIZE && address - GUEST_BASE <= GUEST_SIZE - size;
}

static bool read_memory(void *guest, uint64_t address, void *bytes, size_t size) {
    if (!is_mapped(address, size)) return false;
    memcpy(bytes, ((Buffer *)guest)->bytes + (address - GUEST_BASE), size);
    return true;
}

#ifdef NO_LAYER
static VkPipeline compile(const Gpu *gpu, VkShaderModuleCreateInfo code, VkPipelineLayout layout) {
    VkguestTranslation *translation;
    GUEST(vkguest_translate(gpu->target, code.pCode, code.codeSize, NULL, &translation));
    code.pCode = vkguest_translation_code(translation, &code.codeSize);

    VkComputePipelineCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO, .layout = layout};
    GUEST(vkguest_translation_stage(translation, &info.stage));
    VK(vkCreateShaderModule(gpu->device, &code, NULL, &info.stage.module));
    VkPipeline pipeline;
    VK(vkCreateComputePipelines(gpu->device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
    vkDestroyShaderModule(gpu->device, info.stage.module, NULL);
    vkguest_translation_destroy(translation);
    return pipeline;
}
#else
static VkPipeline compile(const Gpu *gpu, VkShaderModuleCreateInfo code, VkPipelineLayout layout) {
    // This returns at once. The layer translates on its own threads.
    VkShaderModule module;
    VK(vkCreateShaderModule(gpu->device, &code, NULL, &module));

    // An emulator that would rather skip a draw than wait tries again later. We wait, by going on.
    if (vkguest_module_status(gpu->device, code.pCode, code.codeSize, NULL, 0) == VKGUEST_MODULE_STATUS_PENDING)
        puts("still translating");

    VkComputePipelineCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
            .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = module, .pName = "main"},
        .layout = layout};
    VkPipeline pipeline;
    VkResult result = vkCreateComputePipelines(gpu->device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline);
    char message[512] = "the driver refused the pipeline";
    VkguestModuleStatus status = vkguest_module_status(gpu->device, code.pCode, code.codeSize, message, sizeof message);
    CHECK(result == VK_SUCCESS && status == VKGUEST_MODULE_STATUS_READY, message);
    vkDestroyShaderModule(gpu->device, module, NULL);
    return pipeline;
}
#endif

static Pipeline create_pipeline(const Gpu *gpu, const VkguestPacked *packed) {
    size_t count;
    const VkguestResource *resources = vkguest_packed_resources(packed, &count);
    CHECK(count <= MOST_RESOURCES, "too many resources for this example");
    VkDescriptorSetLayoutBinding bindings[MOST_RESOURCES];
    for (size_t i = 0; i < count; i++) {
        bindings[i] = (VkDescriptorSetLayoutBinding){
            resources[i].binding, resources[i].descriptor_type, resources[i].count, resources[i].stage, NULL};
    }
    Pipeline pipeline;
    VkDescriptorSetLayoutCreateInfo set = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = (uint32_t)count, .pBindings = bindings};
    VK(vkCreateDescriptorSetLayout(gpu->device, &set, NULL, &pipeline.set_layout));
    VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = 1, .pSetLayouts = &pipeline.set_layout};
    VK(vkCreatePipelineLayout(gpu->device, &layout, NULL, &pipeline.layout));

    VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO};
    code.pCode = vkguest_packed_payload(packed, &code.codeSize);
    pipeline.handle = compile(gpu, code, pipeline.layout);
    return pipeline;
}

// Puts in `set` what this dispatch needs.
static void bind(const Gpu *gpu, const VkguestPacked *packed, const VkguestGcnShader *shader, VkDescriptorSet set,
                 const Buffer *guest, const Buffer *draw_data) {
    VkguestBindings *bindings = vkguest_bindings_create();
    GUEST(vkguest_gcn_bind(packed, shader, gpu->alignment, bindings));
    const VkguestResource *resources = vkguest_packed_resources(packed, NULL);
    size_t count, size;
    const VkguestDescriptor *descriptors = vkguest_bindings_descriptors(bindings, &count);
    for (const VkguestDescriptor *descriptor = descriptors; descriptor < descriptors + count; descriptor++) {
        const VkguestResource *resource = &resources[descriptor->resource];
        VkDescriptorBufferInfo range;
        if (resource->kind == VKGUEST_RESOURCE_KIND_DRAW_DATA) {
            const uint32_t *words = vkguest_bindings_draw_data(bindings, &size);
            memcpy(draw_data->bytes, words, size);
            range = (VkDescriptorBufferInfo){draw_data->handle, 0, size};
        } else {
            CHECK(resource->kind == VKGUEST_RESOURCE_KIND_BUFFER, "this example binds only buffers");
            CHECK(descriptor->size && is_mapped(descriptor->address, descriptor->size), "a buffer is not mapped");
            range = (VkDescriptorBufferInfo){guest->handle, descriptor->address - GUEST_BASE, descriptor->size};
        }
        VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, .dstSet = set,
            .dstBinding = resource->binding, .dstArrayElement = descriptor->element, .descriptorCount = 1,
            .descriptorType = resource->descriptor_type, .pBufferInfo = &range};
        vkUpdateDescriptorSets(gpu->device, 1, &write, 0, NULL);
    }
    vkguest_bindings_destroy(bindings);
}

static void dispatch(const Gpu *gpu, const Pipeline *pipeline, const VkguestPacked *packed,
                     const VkguestGcnShader *shader, const Buffer *guest) {
    VkDescriptorPoolSize sizes[] = {
        {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, MOST_RESOURCES}, {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, MOST_RESOURCES}};
    VkDescriptorPoolCreateInfo pool_info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = 2, .pPoolSizes = sizes};
    VkDescriptorPool pool;
    VK(vkCreateDescriptorPool(gpu->device, &pool_info, NULL, &pool));
    VkDescriptorSetAllocateInfo set_info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = pool, .descriptorSetCount = 1, .pSetLayouts = &pipeline->set_layout};
    VkDescriptorSet set;
    VK(vkAllocateDescriptorSets(gpu->device, &set_info, &set));
    Buffer draw_data = create_buffer(gpu, 16384); // The most that draw data can be.
    bind(gpu, packed, shader, set, guest, &draw_data);

    VkCommandPoolCreateInfo command_pool_info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = gpu->queue_family};
    VkCommandPool command_pool;
    VK(vkCreateCommandPool(gpu->device, &command_pool_info, NULL, &command_pool));
    VkCommandBufferAllocateInfo commands_info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = command_pool, .commandBufferCount = 1};
    VkCommandBuffer commands;
    VK(vkAllocateCommandBuffers(gpu->device, &commands_info, &commands));
    VK(vkBeginCommandBuffer(commands, &(VkCommandBufferBeginInfo){.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO}));
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->handle);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->layout, 0, 1, &set, 0, NULL);
    vkCmdDispatch(commands, COUNT / 64, 1, 1);
    VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT, .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(
        commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, NULL, 0, NULL);
    VK(vkEndCommandBuffer(commands));
    VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
    VK(vkQueueSubmit(gpu->queue, 1, &submit, VK_NULL_HANDLE));
    VK(vkQueueWaitIdle(gpu->queue));

    vkDestroyCommandPool(gpu->device, command_pool, NULL);
    vkDestroyDescriptorPool(gpu->device, pool, NULL);
    destroy_buffer(gpu, draw_data);
}

int main(void) {
    Gpu gpu = open_gpu();
    Buffer guest = create_buffer(&gpu, GUEST_SIZE);
    memcpy(guest.bytes + (CODE - GUEST_BASE), SHADER, sizeof SHADER);

    // What the guest's command stream would have set: 5 user SGPRs, then the workgroup's x, and 64 threads.
    VkguestGcnRegisters *registers = vkguest_gcn_registers_create();
    GUEST(vkguest_gcn_registers_set(registers, "COMPUTE_PGM_RSRC1", 0x2c0000));
    GUEST(vkguest_gcn_registers_set(registers, "COMPUTE_PGM_RSRC2", 5 << 1 | 1 << 7));
    GUEST(vkguest_gcn_registers_set(registers, "COMPUTE_NUM_THREAD_X", 64));
    GUEST(vkguest_gcn_registers_set(registers, "COMPUTE_NUM_THREAD_Y", 1));
    GUEST(vkguest_gcn_registers_set(registers, "COMPUTE_NUM_THREAD_Z", 1));
    uint32_t user_data[5] = {GUEST_BASE + 0x1000, 4 << 16, COUNT, 0x27fac, 3};
    VkguestGcnShader shader = {VK_SHADER_STAGE_COMPUTE_BIT, CODE, user_data, 5, registers, read_memory, &guest};

    VkguestPacked *packed;
    GUEST(vkguest_gcn_pack(&shader, NULL, &packed));
    Pipeline pipeline = create_pipeline(&gpu, packed);

    for (int round = 0; round < 2; round++) {
        uint32_t *data = (uint32_t *)(guest.bytes + (user_data[0] - GUEST_BASE));
        for (uint32_t i = 0; i < COUNT; i++) data[i] = i;
        CHECK(vkguest_gcn_is_current(packed, &shader), "the shader must be packed again");
        dispatch(&gpu, &pipeline, packed, &shader, &guest);
        for (uint32_t i = 0; i < COUNT; i++) CHECK(data[i] == i * user_data[4], "the result is wrong");
        printf("%u times %u is %u\n", COUNT - 1, user_data[4], data[COUNT - 1]);

        // Another factor, and another buffer that is as well aligned, need no new pipeline.
        user_data[0] += 0x1000;
        user_data[4] = 7;
    }

    vkguest_packed_destroy(packed);
    vkguest_gcn_registers_destroy(registers);
    vkDestroyPipeline(gpu.device, pipeline.handle, NULL);
    vkDestroyPipelineLayout(gpu.device, pipeline.layout, NULL);
    vkDestroyDescriptorSetLayout(gpu.device, pipeline.set_layout, NULL);
    destroy_buffer(&gpu, guest);
    vkDestroyDevice(gpu.device, NULL);
    vkguest_target_destroy(gpu.target);
    vkDestroyInstance(gpu.instance, NULL);
    return 0;
}
