app"
classifier*>

j
libvendor.so
model.tflite
	events.fbdata"¨F