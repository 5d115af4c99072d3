# TensorFlow Serving with one exported model: docker build --file Dockerfile --tag remover models/remover
ARG TAG=latest
FROM tensorflow/serving:${TAG}
ARG NAME=remover
ENV MODEL_NAME=${NAME} NVIDIA_TF32_OVERRIDE=0
COPY . /models/${NAME}
