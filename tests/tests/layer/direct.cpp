// Translates payloads with no layer. The first argument is the features to disable, and the others are payloads in the
// order in which to translate them; a later one is linked to a pixel shader before it. Each gives a .c.spv beside it.

#include <cassert>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>
#include <vkguest.h>

static bool said(const char *text) { return std::strstr(vkguest_last_error(), text); }

int main(int count, char **arguments) {
    VkApplicationInfo application = {};
    application.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO;
    application.apiVersion = VK_API_VERSION_1_3;
    VkInstanceCreateInfo instance_info = {};
    instance_info.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO;
    instance_info.pApplicationInfo = &application;
    VkDeviceCreateInfo device_info = {};
    device_info.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO;
    VkguestTargetInfo info = {8, vkGetInstanceProcAddr, {}, VK_API_VERSION_1_0, {}, &device_info, "float65"};
    uint32_t one = 1;
    assert(vkCreateInstance(&instance_info, nullptr, &info.instance) == VK_SUCCESS);
    assert(vkEnumeratePhysicalDevices(info.instance, &one, &info.physical_device) >= 0);

    VkguestTarget *target;
    assert(vkguest_target_create(&info, &target) == VKGUEST_STATUS_INVALID && !target && said("`size`"));
    info.size = sizeof info;
    assert(vkguest_target_create(&info, &target) == VKGUEST_STATUS_INVALID && said("`disabled_features`"));
    info.disabled_features = arguments[1];
    assert(vkguest_target_create(&info, &target) == VKGUEST_STATUS_MISSING_FEATURE && said("Vulkan 1.1"));
    info.api_version = application.apiVersion;
    assert(vkguest_target_create(&info, &target) == VKGUEST_STATUS_OK);
    assert(!device_info.pNext && vkguest_target_device_info(target)->pNext);
    size_t size;
    const char *const *features = vkguest_target_features(target, &size);
    for (size_t i = 0; i < size; i++) std::printf("has %s\n", features[i]);

    VkguestTranslateOptions options = {sizeof options, nullptr, false, false, false};
    VkguestTranslation *translation;
    for (int i = 2; i < count; i++) {
        std::ifstream file(arguments[i], std::ios::binary);
        std::string bytes(std::istreambuf_iterator<char>(file), {});
        std::vector<uint32_t> payload(bytes.size() / 4);
        std::memcpy(payload.data(), bytes.data(), bytes.size());
        assert(vkguest_translate(target, payload.data(), 40, nullptr, &translation) == VKGUEST_STATUS_INVALID && !translation);
        if (vkguest_translate(target, payload.data(), bytes.size(), &options, &translation) != VKGUEST_STATUS_OK) {
            std::printf("failed: %s\n", vkguest_last_error());
            continue;
        }
        const uint32_t *code = vkguest_translation_code(translation, &size);
        std::ofstream(arguments[i] + std::string(".c.spv"), std::ios::binary).write(reinterpret_cast<const char *>(code), size);
        VkPipelineShaderStageCreateInfo stage;
        assert(vkguest_translation_stage(translation, &stage) == VKGUEST_STATUS_OK && !std::strcmp(stage.pName, "main"));
        auto required = static_cast<const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo *>(stage.pNext);
        std::printf("stage %d, flags %u, subgroups of %u\n", stage.stage, stage.flags, required ? required->requiredSubgroupSize : 0);
        if (vkguest_translation_needs_link(translation)) options.pixel_shader = translation;
        else vkguest_translation_destroy(translation);
    }
    vkguest_translation_destroy(const_cast<VkguestTranslation *>(options.pixel_shader));
    vkguest_target_destroy(target);
    vkDestroyInstance(info.instance, nullptr);
}
