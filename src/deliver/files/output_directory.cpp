#include "deliver/files/output_directory.h"

#include "sys/error.h"

namespace dirwatch {

OutputDirectory::OutputDirectory(const DeliveryOptions& options)
    : destination_(options.output_dir, "--output-dir"),
      name_(options.output_name.value_or("{rel}")),
      consumes_sources_(!options.move_done.empty()) {}

Event OutputDirectory::publish(Partial& content, const Event& source, std::string_view label) {
  content.close();
  const sys::FileInfo info = sys::stat_path(content.path(), sys::Follow::No);
  std::string wanted = name_.expand(source);
  if (sys::split_path(wanted).empty()) throw sys::Error("its output name is empty");
  if (!label.empty()) wanted = sys::formatted("{}{}/{}", kBatchPrefix, label, wanted);
  const Place place = name(content, wanted, source.path);
  place.sync();

  Event output = source;
  output.type = info.type;
  output.stamp = Stamp::of(info);
  output.is_root = false;
  output.path = place.path();
  output.below_at = static_cast<uint32_t>(output.path.size() - relative(place).size());
  return output;
}

Place OutputDirectory::name(const Partial& content, const std::string& wanted,
                            const std::string& source) {
  const std::hash<std::string> hash;
  const std::string request = source + '\0' + wanted;
  const std::lock_guard lock(mutex_);
  const auto earlier = numbered_.find(request);
  Place place = destination_.place_for(earlier == numbered_.end() ? wanted : earlier->second);
  const auto maker = makers_.find(hash(place.path()));
  const bool replaces =
      !consumes_sources_ && (maker == makers_.end() || maker->second == hash(source));
  if (const int error =
          replaces ? place.replace_with(content.path()) : place.claim_for(content.path())) {
    throw sys::Error("cannot create {}: {}", place.path(), sys::describe(error));
  }
  if (!consumes_sources_) {
    makers_[hash(place.path())] = hash(source);
    if (!replaces) numbered_[request] = relative(place);
  }
  return place;
}

std::string OutputDirectory::relative(const Place& place) const {
  return place.path().substr(sys::join(destination_.path(), "").size());
}

}  // namespace dirwatch
