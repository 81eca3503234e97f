# `make demo` finds the shapes in a sample picture. setup.mk first installs any missing package.

.PHONY: demo

demo: all
	$(BUILD)/karat detect demo/shapes.onnx demo/shapes.png -o $(BUILD)/demo.png
	@echo "The picture with its boxes is $(BUILD)/demo.png. For your own photos, see docs/vision.md."
