// Takes a GCN command stream to a textured, indexed draw, as an emulator would.
//
//     c++ -std=c++17 draw.cpp -o draw $(pkg-config --cflags --libs vkguest)
//
// To stay short, it copies every image for every draw, and waits for each draw to end.

#include <vkguest.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>
#include <vulkan/vulkan.hpp>

namespace {

// The guest's memory, and what the game has put there.
enum : uint32_t {
    GUEST_BASE = 0x100000,
    GUEST_SIZE = 0x10000,
    VERTEX_CODE = GUEST_BASE,
    PIXEL_CODE = GUEST_BASE + 0x100,
    VERTICES = GUEST_BASE + 0x1000,
    INDICES = GUEST_BASE + 0x2000,
    TEXTURES = GUEST_BASE + 0x3000,
    TARGET = GUEST_BASE + 0x4000,
    WIDTH = 8,
    HEIGHT = 4,
};

// The types of packet that the game uses.
enum : uint32_t { DRAW_INDEX_2 = 0x27, SET_CONTEXT_REG = 0x69, SET_SH_REG = 0x76, SET_UCONFIG_REG = 0x79 };

// The offsets of registers, in dwords.
enum : uint32_t {
    SH_REGISTERS = 0x2c00,
    SPI_SHADER_PGM_LO_PS = 0x2c08, // Then come PGM_HI, RSRC1, RSRC2 and the user data, in each stage.
    SPI_SHADER_USER_DATA_PS_0 = 0x2c0c,
    SPI_SHADER_PGM_LO_VS = 0x2c48,
    SPI_SHADER_PGM_LO_GS = 0x2c88,
    SPI_SHADER_PGM_LO_ES = 0x2cc8,
    SPI_SHADER_PGM_LO_HS = 0x2d08,
    SPI_SHADER_PGM_LO_LS = 0x2d48,
    CONTEXT_REGISTERS = 0xa000,
    PA_SC_SCREEN_SCISSOR_BR = 0xa00d,
    CB_SHADER_MASK = 0xa08f,
    PA_CL_VPORT_XSCALE = 0xa10f,
    SPI_PS_INPUT_ENA = 0xa1b3,
    SPI_SHADER_COL_FORMAT = 0xa1c5,
    PA_CL_VTE_CNTL = 0xa206,
    CB_COLOR0_BASE = 0xa318,
    CB_COLOR0_INFO = 0xa31c,
    UCONFIG_REGISTERS = 0xc000,
    VGT_PRIMITIVE_TYPE = 0xc242,
    VGT_NUM_INDICES = 0xc24c,
};

// Fetches x, y, u and v through the V# in s[0:3].
const uint32_t VERTEX_SHADER[] = {
    0xe00c2000, 0x80000400, // buffer_load_format_xyzw v[4:7], v0, s[0:3], 0 idxen
    0x7e000280,             // v_mov_b32 v0, 0
    0x7e0202f2,             // v_mov_b32 v1, 1.0
    0xbf8c0f70,             // s_waitcnt vmcnt(0)
    0xf80008cf, 0x01000504, // exp pos0 v4, v5, v0, v1 done
    0xf800020f, 0x01000706, // exp param0 v6, v7, v0, v1
    0xbf810000,             // s_endpgm
};

// Samples the T# in s[0:7] with the S# in s[8:11].
const uint32_t PIXEL_SHADER[] = {
    0xbefc030c,             // s_mov_b32 m0, s12
    0xbe8e047e,             // s_mov_b64 s[14:15], exec
    0xbefe0a7e,             // s_wqm_b64 exec, exec
    0xc8080000,             // v_interp_p1_f32 v2, v0, attr0.x
    0xc8090001,             // v_interp_p2_f32 v2, v1, attr0.x
    0xc80c0100,             // v_interp_p1_f32 v3, v0, attr0.y
    0xc80d0101,             // v_interp_p2_f32 v3, v1, attr0.y
    0xf0800f00, 0x00400002, // image_sample v[0:3], v[2:3], s[0:7], s[8:11] dmask:0xf
    0xbefe040e,             // s_mov_b64 exec, s[14:15]
    0xbf8c0f70,             // s_waitcnt vmcnt(0)
    0x5e000300,             // v_cvt_pkrtz_f16_f32 v0, v0, v1
    0x5e020702,             // v_cvt_pkrtz_f16_f32 v1, v2, v3
    0xf8001c0f, 0x00000100, // exp mrt0 v0, v0, v1, v1 done compr vm
    0xbf810000,             // s_endpgm
};

void require(bool condition, const char *why) {
    if (!condition) throw std::runtime_error(why);
}

void check(VkguestStatus status) {
    if (status != VKGUEST_STATUS_OK) throw std::runtime_error(vkguest_last_error());
}

template <class T> using Owned = std::unique_ptr<T, void (*)(T *)>;

struct Buffer {
    vk::UniqueDeviceMemory memory;
    vk::UniqueBuffer handle;
    char *bytes;
};

struct Image {
    vk::UniqueDeviceMemory memory;
    vk::UniqueImage handle;
    vk::UniqueImageView view;
    vk::BufferImageCopy in_guest;
};

// The application asks for no feature of shaders: the layer turns on what translated code needs.
struct Gpu {
    vk::UniqueInstance instance;
    vk::PhysicalDevice physical;
    vk::UniqueDevice device;
    uint32_t queue_family = 0;

    Gpu() {
        const char *layer = VKGUEST_LAYER_NAME;
        vk::ApplicationInfo application("draw", 1, nullptr, 0, VK_API_VERSION_1_1);
        instance = vk::createInstanceUnique(vk::InstanceCreateInfo({}, &application, 1, &layer));
        physical = instance->enumeratePhysicalDevices().at(0);
        auto families = physical.getQueueFamilyProperties();
        while (!(families.at(queue_family).queueFlags & vk::QueueFlagBits::eGraphics)) queue_family++;
        float priority = 1;
        vk::DeviceQueueCreateInfo queue({}, queue_family, 1, &priority);
        vk::PhysicalDeviceFeatures has = physical.getFeatures(), features;
        features.setDepthClamp(has.depthClamp).setGeometryShader(has.geometryShader).setTessellationShader(has.tessellationShader);
        device = physical.createDeviceUnique(vk::DeviceCreateInfo({}, queue).setPEnabledFeatures(&features));
    }

    vk::UniqueDeviceMemory allocate(vk::MemoryRequirements needs, vk::MemoryPropertyFlags wanted) const {
        auto memory = physical.getMemoryProperties();
        for (uint32_t type = 0; type < memory.memoryTypeCount; type++) {
            if ((needs.memoryTypeBits >> type & 1) && (memory.memoryTypes[type].propertyFlags & wanted) == wanted)
                return device->allocateMemoryUnique({needs.size, type});
        }
        throw std::runtime_error("the device has no such memory");
    }

    Buffer buffer(vk::DeviceSize size) const {
        using Usage = vk::BufferUsageFlagBits;
        auto usage = Usage::eStorageBuffer | Usage::eUniformBuffer | Usage::eIndexBuffer;
        Buffer made{};
        made.handle = device->createBufferUnique({{}, size, usage | Usage::eTransferSrc | Usage::eTransferDst});
        auto coherent = vk::MemoryPropertyFlagBits::eHostVisible | vk::MemoryPropertyFlagBits::eHostCoherent;
        made.memory = allocate(device->getBufferMemoryRequirements(*made.handle), coherent);
        device->bindBufferMemory(*made.handle, *made.memory, 0);
        made.bytes = static_cast<char *>(device->mapMemory(*made.memory, 0, size));
        std::memset(made.bytes, 0, size);
        return made;
    }
};

// Makes all that was written visible to all that follows.
void barrier(vk::CommandBuffer commands) {
    auto stages = vk::PipelineStageFlagBits::eAllCommands;
    auto any = vk::AccessFlagBits::eMemoryRead | vk::AccessFlagBits::eMemoryWrite;
    commands.pipelineBarrier(stages, stages | vk::PipelineStageFlagBits::eHost, {}, vk::MemoryBarrier(any, any), {}, {});
}

// The guest's shaders for one draw, and the versions of them that the cache has found.
struct Shaders {
    VkguestGcnStages stages;
    VkguestGcnShader pixel;
    VkguestGcnStagesVersion found_stages{};
    VkguestGcnVersion found_pixel{};
    Owned<VkguestGcnStagesVersion> held_stages{&found_stages, vkguest_gcn_stages_version_release};
    Owned<VkguestGcnVersion> held_pixel{&found_pixel, vkguest_gcn_version_release};
    // The host's shaders before the rasteriser, and then the pixel shader.
    std::vector<VkguestGcnHostShader> host;

    Shaders(const VkguestGcnCache *cache, VkguestGcnStages bound, VkguestGcnShader bound_pixel) : stages(bound), pixel(bound_pixel) {
        check(vkguest_gcn_cache_find_or_pack_stages(cache, &stages, nullptr, nullptr, &found_stages));
        check(vkguest_gcn_cache_find_or_pack(cache, &pixel, nullptr, nullptr, &found_pixel));
        size_t count;
        const VkguestGcnHostShader *first = vkguest_gcn_stages_shaders(found_stages.packed, &count);
        host.assign(first, first + count);
        host.push_back({pixel.stage, found_pixel.hash, found_pixel.packed});
    }
};

struct Pipeline {
    vk::UniqueDescriptorSetLayout sets[2];
    vk::UniquePipelineLayout layout;
    vk::UniqueRenderPass pass;
    vk::UniquePipeline handle;
};

// What must live until a draw has ended.
struct Frame {
    vk::CommandBuffer commands;
    std::vector<Buffer> buffers;
    std::optional<Buffer> workspace;
    std::vector<Image> images;
    std::vector<vk::UniqueSampler> samplers;
};

class Emulator {
public:
    Gpu gpu;
    Buffer guest = gpu.buffer(GUEST_SIZE);
    Owned<VkguestGcnCache> cache{vkguest_gcn_cache_create(0), vkguest_gcn_cache_destroy};
    std::map<std::string, Pipeline> pipelines;

    void run(const std::vector<uint32_t> &stream) {
        for (size_t at = 0, length; at < stream.size(); at += 1 + length) {
            length = (stream[at] >> 16 & 0x3fff) + 1;
            require(at + 1 + length <= stream.size(), "a packet is cut short");
            const uint32_t *body = &stream[at + 1];
            switch (stream[at] >> 8 & 0xff) {
            case SET_SH_REG: set(SH_REGISTERS + body[0], body + 1, length - 1); break;
            case SET_CONTEXT_REG: set(CONTEXT_REGISTERS + body[0], body + 1, length - 1); break;
            case SET_UCONFIG_REG: set(UCONFIG_REGISTERS + body[0], body + 1, length - 1); break;
            case DRAW_INDEX_2: require(length == 5, "a draw is cut short"), draw(body[1], body[3]); break;
            default: throw std::runtime_error("this example does not know that packet");
            }
        }
    }

private:
    Owned<VkguestGcnRegisters> registers{vkguest_gcn_registers_create(), vkguest_gcn_registers_destroy};
    Owned<VkguestBindings> bindings{vkguest_bindings_create(), vkguest_bindings_destroy};
    // Our own copy, for the registers that are the application's to apply.
    std::vector<uint32_t> shadow = std::vector<uint32_t>(0x10000);

    void set(uint32_t offset, const uint32_t *values, size_t count) {
        require(offset + count <= shadow.size(), "there is no such register");
        std::copy_n(values, count, &shadow[offset]);
        check(vkguest_gcn_registers_set_run(registers.get(), offset, values, count));
    }

    static bool is_mapped(uint64_t address, uint64_t size) {
        return address >= GUEST_BASE && size <= GUEST_SIZE && address - GUEST_BASE <= GUEST_SIZE - size;
    }

    static bool read_memory(void *guest, uint64_t address, void *bytes, size_t size) {
        if (!is_mapped(address, size)) return false;
        std::memcpy(bytes, static_cast<Buffer *>(guest)->bytes + (address - GUEST_BASE), size);
        return true;
    }

    VkguestGcnProgram program(uint32_t pgm_lo) {
        return {(uint64_t(shadow[pgm_lo + 1]) << 32 | shadow[pgm_lo]) << 8, &shadow[pgm_lo + 4], 16};
    }

    // The registers say which of the stages are on, so every draw passes them all.
    Shaders bound_shaders() {
        VkguestGcnStages stages = {program(SPI_SHADER_PGM_LO_LS), program(SPI_SHADER_PGM_LO_HS), program(SPI_SHADER_PGM_LO_ES),
            program(SPI_SHADER_PGM_LO_GS), program(SPI_SHADER_PGM_LO_VS), registers.get(), read_memory, &guest};
        auto [address, user_data, count] = program(SPI_SHADER_PGM_LO_PS);
        return {cache.get(), stages, {VK_SHADER_STAGE_FRAGMENT_BIT, address, user_data, count, registers.get(), read_memory, &guest}};
    }

    // The pixel shader's resources are in set 1, and all the others in set 0.
    const Pipeline &pipeline_for(const Shaders &shaders, const VkguestColorAttachment &target) {
        VkPrimitiveTopology topology;
        require(vkguest_gcn_registers_topology(registers.get(), &topology), "Vulkan has no such primitives");
        uint32_t patch_points = vkguest_gcn_registers_patch_control_points(registers.get());
        bool depth_clamp = vkguest_gcn_registers_depth_clamp(registers.get());
        std::string key;
        auto add = [&](const auto &part) { key.append(reinterpret_cast<const char *>(&part), sizeof part); };
        add(shaders.found_stages.hash), add(shaders.found_pixel.hash);
        add(topology), add(patch_points), add(target), add(depth_clamp);
        if (auto known = pipelines.find(key); known != pipelines.end()) return known->second;

        std::vector<vk::UniqueShaderModule> modules;
        std::vector<vk::PipelineShaderStageCreateInfo> programs;
        std::vector<vk::DescriptorSetLayoutBinding> entries[2];
        for (const VkguestGcnHostShader &shader : shaders.host) {
            // This returns at once. The layer translates on its own threads while we make the layout.
            size_t size, count;
            const uint32_t *payload = vkguest_packed_payload(shader.packed, &size);
            modules.push_back(gpu.device->createShaderModuleUnique({{}, size, payload}));
            auto stage = vk::ShaderStageFlagBits(shader.stage);
            programs.push_back({{}, stage, *modules.back(), "main"});

            const VkguestResource *resources = vkguest_packed_resources(shader.packed, &count);
            for (const VkguestResource *it = resources; it < resources + count; it++)
                entries[it->set].emplace_back(it->binding, vk::DescriptorType(it->descriptor_type), it->count, stage);
        }
        Pipeline made;
        for (int n = 0; n < 2; n++) made.sets[n] = gpu.device->createDescriptorSetLayoutUnique({{}, entries[n]});
        std::array sets{*made.sets[0], *made.sets[1]};
        made.layout = gpu.device->createPipelineLayoutUnique({{}, sets});

        auto general = vk::ImageLayout::eGeneral;
        auto attachment = vk::AttachmentDescription({}, vk::Format(target.format));
        attachment.setInitialLayout(general).setFinalLayout(general);
        vk::AttachmentReference reference(0, general);
        auto subpass = vk::SubpassDescription().setColorAttachments(reference);
        made.pass = gpu.device->createRenderPassUnique({{}, attachment, subpass});

        // There is no vertex input: the guest's shader fetches its own vertices.
        vk::PipelineVertexInputStateCreateInfo input;
        vk::PipelineInputAssemblyStateCreateInfo assembly({}, vk::PrimitiveTopology(topology));
        vk::PipelineTessellationStateCreateInfo patches({}, patch_points);
        vk::PipelineViewportStateCreateInfo viewports({}, 1, nullptr, 1, nullptr);
        auto raster = vk::PipelineRasterizationStateCreateInfo({}, depth_clamp).setLineWidth(1);
        vk::PipelineMultisampleStateCreateInfo multisample;
        vk::PipelineColorBlendAttachmentState blend(target.blend);
        auto blending = vk::PipelineColorBlendStateCreateInfo().setAttachments(blend);
        std::copy_n(target.blend_constants, 4, blending.blendConstants.begin());
        std::array changing{vk::DynamicState::eViewport, vk::DynamicState::eScissor};
        vk::PipelineDynamicStateCreateInfo dynamic({}, changing);
        vk::GraphicsPipelineCreateInfo info({}, programs, &input, &assembly, &patches, &viewports, &raster, &multisample,
            nullptr, &blending, &dynamic, *made.layout, *made.pass);
        made.handle = gpu.device->createGraphicsPipelineUnique({}, info).value;
        return pipelines[key] = std::move(made);
    }

    // Makes an image of one level, and fills it from linear guest memory. Real games also have tiled ones.
    const Image &upload(Frame &frame, vk::ImageCreateInfo info, vk::ImageViewCreateInfo view, uint64_t address, uint32_t pitch) {
        require(is_mapped(address, uint64_t(pitch) * info.extent.height * 4), "an image is not mapped");
        Image &image = frame.images.emplace_back();
        info.usage |= vk::ImageUsageFlagBits::eTransferSrc | vk::ImageUsageFlagBits::eTransferDst;
        image.handle = gpu.device->createImageUnique(info);
        image.memory = gpu.allocate(gpu.device->getImageMemoryRequirements(*image.handle), {});
        gpu.device->bindImageMemory(*image.handle, *image.memory, 0);
        image.view = gpu.device->createImageViewUnique(view.setImage(*image.handle));
        image.in_guest = {address - GUEST_BASE, pitch, 0, {vk::ImageAspectFlagBits::eColor, 0, 0, 1}, {}, info.extent};

        auto general = vk::ImageLayout::eGeneral;
        auto all = vk::PipelineStageFlagBits::eAllCommands;
        vk::ImageMemoryBarrier first_use({}, vk::AccessFlagBits::eTransferWrite, {}, general, VK_QUEUE_FAMILY_IGNORED,
            VK_QUEUE_FAMILY_IGNORED, *image.handle, view.subresourceRange);
        frame.commands.pipelineBarrier(all, all, {}, {}, {}, first_use);
        frame.commands.copyBufferToImage(*guest.handle, *image.handle, general, image.in_guest);
        return image;
    }

    // Puts in `sets` what this draw needs for the host's shader at `index`.
    void bind(Frame &frame, const Shaders &shaders, size_t index, const std::vector<vk::DescriptorSet> &sets) {
        const VkguestPacked *packed = shaders.host[index].packed;
        auto alignment = uint32_t(gpu.physical.getProperties().limits.minStorageBufferOffsetAlignment);
        check(shaders.host[index].stage == VK_SHADER_STAGE_FRAGMENT_BIT
                ? vkguest_gcn_bind(packed, &shaders.pixel, alignment, bindings.get())
                : vkguest_gcn_stages_bind(shaders.found_stages.packed, index, &shaders.stages, alignment, bindings.get()));
        size_t count, size;
        vkguest_bindings_feedback(bindings.get(), &count);
        require(count == 0, "this example has no transform feedback");
        const VkguestDescriptor *descriptors = vkguest_bindings_descriptors(bindings.get(), &count);
        for (const VkguestDescriptor *it = descriptors; it < descriptors + count; it++) {
            const VkguestResource &resource = vkguest_packed_resources(packed, nullptr)[it->resource];
            vk::DescriptorBufferInfo range;
            vk::DescriptorImageInfo image({}, {}, vk::ImageLayout::eGeneral);
            switch (resource.kind) {
            case VKGUEST_RESOURCE_KIND_DRAW_DATA: {
                const uint32_t *words = vkguest_bindings_draw_data(bindings.get(), &size);
                const Buffer &buffer = frame.buffers.emplace_back(gpu.buffer(size));
                std::memcpy(buffer.bytes, words, size);
                range = vk::DescriptorBufferInfo(*buffer.handle, 0, size);
                break;
            }
            case VKGUEST_RESOURCE_KIND_WORKSPACE:
                // The hull and the domain shader of some draws share one.
                if (!frame.workspace) std::memset(frame.workspace.emplace(gpu.buffer(it->size)).bytes, 0, it->size);
                range = vk::DescriptorBufferInfo(*frame.workspace->handle, 0, VK_WHOLE_SIZE);
                break;
            case VKGUEST_RESOURCE_KIND_BUFFER:
                require(it->size && is_mapped(it->address, it->size), "a buffer is not mapped");
                range = vk::DescriptorBufferInfo(*guest.handle, it->address - GUEST_BASE, it->size);
                break;
            case VKGUEST_RESOURCE_KIND_IMAGE: {
                VkguestImageInfo info;
                check(vkguest_gcn_image_info(packed, it, &info));
                image.imageView = *upload(frame, info.image, info.view, it->address, info.pitch).view;
                break;
            }
            case VKGUEST_RESOURCE_KIND_SAMPLER: {
                VkguestSamplerInfo info;
                check(vkguest_gcn_sampler_info(packed, it, &info));
                image.sampler = *frame.samplers.emplace_back(gpu.device->createSamplerUnique(info.sampler));
                break;
            }
            default: throw std::runtime_error("this example does not bind that kind of resource");
            }
            auto type = vk::DescriptorType(resource.descriptor_type);
            vk::WriteDescriptorSet write(sets[resource.set], resource.binding, it->element, 1, type, &image, &range);
            gpu.device->updateDescriptorSets(write, {});
        }
    }

    void draw(uint64_t indices, uint32_t count) {
        // As the command processor does for a draw's packet. The next register counts the instances.
        const uint32_t counts[] = {count, 1};
        set(VGT_NUM_INDICES, counts, 2);
        const Shaders shaders = bound_shaders();
        VkguestColorAttachment target;
        check(vkguest_gcn_registers_color_attachment(registers.get(), 0, &target));
        const Pipeline &pipeline = pipeline_for(shaders, target);
        VkViewport viewport;
        require(vkguest_gcn_registers_viewport(registers.get(), 0, &viewport), "the game has set no viewport");
        require(is_mapped(indices, 2 * uint64_t(count)), "the indices are not mapped");

        auto command_pool = gpu.device->createCommandPoolUnique({{}, gpu.queue_family});
        Frame frame{};
        frame.commands = gpu.device->allocateCommandBuffers({*command_pool, vk::CommandBufferLevel::ePrimary, 1})[0];
        frame.commands.begin(vk::CommandBufferBeginInfo());
        using Type = vk::DescriptorType;
        std::vector<vk::DescriptorPoolSize> sizes;
        for (Type type : {Type::eUniformBuffer, Type::eStorageBuffer, Type::eSampledImage, Type::eSampler})
            sizes.emplace_back(type, 64);
        auto pool = gpu.device->createDescriptorPoolUnique({{}, 2, sizes});
        std::array layouts{*pipeline.sets[0], *pipeline.sets[1]};
        auto sets = gpu.device->allocateDescriptorSets({*pool, layouts});
        for (size_t index = 0; index < shaders.host.size(); index++) bind(frame, shaders, index, sets);

        // This game's screen is its whole target.
        vk::Rect2D screen({}, {shadow[PA_SC_SCREEN_SCISSOR_BR] & 0xffff, shadow[PA_SC_SCREEN_SCISSOR_BR] >> 16});
        auto format = vk::Format(target.format);
        vk::ImageCreateInfo info({}, vk::ImageType::e2D, format, vk::Extent3D(screen.extent, 1), 1, 1);
        vk::ImageViewCreateInfo view({}, {}, vk::ImageViewType::e2D, format, {}, {vk::ImageAspectFlagBits::eColor, 0, 1, 0, 1});
        const Image &image = upload(frame, info.setUsage(vk::ImageUsageFlagBits::eColorAttachment), view,
            uint64_t(shadow[CB_COLOR0_BASE]) << 8, screen.extent.width);
        auto framebuffer = gpu.device->createFramebufferUnique(
            {{}, *pipeline.pass, *image.view, screen.extent.width, screen.extent.height, 1});

        vk::CommandBuffer commands = frame.commands;
        barrier(commands);
        commands.beginRenderPass({*pipeline.pass, *framebuffer, screen}, vk::SubpassContents::eInline);
        commands.bindPipeline(vk::PipelineBindPoint::eGraphics, *pipeline.handle);
        commands.bindDescriptorSets(vk::PipelineBindPoint::eGraphics, *pipeline.layout, 0, sets, {});
        commands.setViewport(0, vk::Viewport(viewport));
        commands.setScissor(0, screen);
        commands.bindIndexBuffer(*guest.handle, indices - GUEST_BASE, vk::IndexType::eUint16);
        commands.drawIndexed(count, 1, 0, 0, 0);
        commands.endRenderPass();
        barrier(commands);
        commands.copyImageToBuffer(*image.handle, vk::ImageLayout::eGeneral, *guest.handle, image.in_guest);
        barrier(commands);
        commands.end();
        vk::Queue queue = gpu.device->getQueue(gpu.queue_family, 0);
        queue.submit(vk::SubmitInfo().setCommandBuffers(commands));
        queue.waitIdle();
    }
};

uint32_t bits(float value) {
    uint32_t word;
    std::memcpy(&word, &value, sizeof word);
    return word;
}

// The game's side: it fills its memory, and draws a square on each half of the target, each with its own texture.
std::vector<uint32_t> play(char *memory) {
    auto put = [&](uint32_t address, const auto &data) { std::memcpy(memory + (address - GUEST_BASE), &data, sizeof data); };
    const float vertices[][4] = {{-1, -1, 0, 0}, {1, -1, 1, 0}, {-1, 1, 0, 1}, {1, 1, 1, 1}};
    const uint16_t indices[] = {0, 1, 2, 2, 1, 3};
    // The red of each texel is a letter.
    const uint32_t textures[2][64] = {{'a', 'b', 'c', 'd'}, {'w', 'x', 'y', 'z'}};
    put(VERTEX_CODE, VERTEX_SHADER), put(PIXEL_CODE, PIXEL_SHADER);
    put(VERTICES, vertices), put(INDICES, indices), put(TEXTURES, textures);

    std::vector<uint32_t> stream;
    auto packet = [&](uint32_t type, const std::vector<uint32_t> &body) {
        stream.push_back(3u << 30 | uint32_t(body.size() - 1) << 16 | type << 8);
        stream.insert(stream.end(), body.begin(), body.end());
    };
    auto set = [&](uint32_t offset, std::vector<uint32_t> values) {
        bool is_shader = offset < CONTEXT_REGISTERS, is_context = !is_shader && offset < UCONFIG_REGISTERS;
        values.insert(values.begin(), offset % 0x400);
        packet(is_shader ? SET_SH_REG : is_context ? SET_CONTEXT_REG : SET_UCONFIG_REG, values);
    };
    const uint32_t xyzw = 0xfac, four_floats = 14 << 15 | 7 << 12, four_bytes = 10;
    set(SPI_SHADER_PGM_LO_VS, {VERTEX_CODE >> 8, 0, 0x2c0001, 4 << 1, VERTICES, 16 << 16, 4, four_floats | xyzw});
    set(SPI_SHADER_PGM_LO_PS, {PIXEL_CODE >> 8, 0, 0x2c0040, 12 << 1});
    set(SPI_PS_INPUT_ENA, {2, 2});
    set(SPI_SHADER_COL_FORMAT, {4});
    set(CB_SHADER_MASK, {0xf});
    set(CB_COLOR0_BASE, {TARGET >> 8});
    set(CB_COLOR0_INFO, {four_bytes << 2 | 2 << 11}); // Alpha comes first and red last, as in no VkFormat.
    set(PA_SC_SCREEN_SCISSOR_BR, {HEIGHT << 16 | WIDTH});
    set(PA_CL_VTE_CNTL, {0x43f});
    set(VGT_PRIMITIVE_TYPE, {4});
    for (uint32_t half = 0; half < 2; half++) {
        // A T# of 2 by 2 texels. The S# after it stays all zeros, and takes the nearest texel.
        set(SPI_SHADER_USER_DATA_PS_0, {(TEXTURES >> 8) + half, four_bytes << 20, 1 << 14 | 1, 9u << 28 | xyzw, 1 << 13});
        set(PA_CL_VPORT_XSCALE, {bits(2), bits(float(2 + 4 * half)), bits(2), bits(2), bits(1), bits(0)});
        packet(DRAW_INDEX_2, {6, INDICES, 0, 6, 0});
    }
    return stream;
}

} // namespace

int main() try {
    Emulator emulator;
    emulator.run(play(emulator.guest.bytes));
    const char *target = emulator.guest.bytes + (TARGET - GUEST_BASE);
    for (uint32_t at = 0; at < WIDTH * HEIGHT; at++)
        std::printf("%c%s", target[4 * at + 3], at % WIDTH == WIDTH - 1 ? "\n" : "");
    std::printf("pipelines: %zu\n", emulator.pipelines.size());

    // An emulator writes these bytes to a file. Its next run loads them, and starts to translate before any draw.
    size_t size = 0;
    check(vkguest_gcn_cache_save(emulator.cache.get(), nullptr, &size));
    std::vector<char> saved(size);
    check(vkguest_gcn_cache_save(emulator.cache.get(), saved.data(), &size));

    Owned<VkguestGcnCache> next_run(vkguest_gcn_cache_create(0), vkguest_gcn_cache_destroy);
    check(vkguest_gcn_cache_load(next_run.get(), saved.data(), size));
    struct Preload {
        vk::Device device;
        std::vector<vk::UniqueShaderModule> modules;
    } preload{*emulator.gpu.device, {}};
    auto visit = [](void *context, const VkguestListedPayload *payload) noexcept {
        auto &[device, modules] = *static_cast<Preload *>(context);
        modules.push_back(device.createShaderModuleUnique({{}, payload->code_size, payload->code}));
    };
    check(vkguest_gcn_cache_list(next_run.get(), visit, &preload));
    std::printf("shaders for the next run: %zu\n", preload.modules.size());
    return 0;
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
