# `make demo` installs any package that is missing, builds, and finds the shapes in a sample picture.

.PHONY: demo

# A second make, because this one has already looked for the packages.
demo:
	@tools/setup.sh
	@$(MAKE) --no-print-directory all
	$(BUILD)/karat detect demo/shapes.onnx demo/shapes.png -o $(BUILD)/demo.png
	@echo "The picture with its boxes is $(BUILD)/demo.png. For your own photos, see docs/vision.md."
