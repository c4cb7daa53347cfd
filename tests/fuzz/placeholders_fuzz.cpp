// A word without placeholders stays as it is, and no name is taken for a placeholder.

#include "deliver/exec/template.h"
#include "fuzz.h"
#include "sys/text.h"

namespace dirwatch {

using deliver::Template;

void fuzz(std::string_view input) {
  const Template word(input);
  const std::string plain = word.expand({.below_at = 4, .path = "/in/ab.c"});
  const std::string braced = word.expand({.below_at = 4, .path = "/in/{}.c"});
  require(word.has_placeholders() ? plain.size() == braced.size() : plain == input);

  const std::string name = sys::replaced(input, '/', "_") + 'x';
  require(Template("{/}").expand({.below_at = 4, .path = "/in/" + name}) == name);
}

}  // namespace dirwatch
