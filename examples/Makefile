# Draws an image for each colour, with one server for all the jobs of make -j.
SERVER ?= demo
COLORS := red green blue

# The parent of the shell that make starts is make, and the session ends with it.
MAKE_PID := $(shell echo $$PPID)
SESSION := images-$(MAKE_PID)

all: $(COLORS:%=build/%.png)

# Starting a session that is running does nothing, and -o never leaves half a target.
build/%.png:
	mkdir -p build
	mcpq session start $(SESSION) $(SERVER) --while-pid $(MAKE_PID)
	mcpq call @$(SESSION) image color=$* size=32 -o $@

.PHONY: all
