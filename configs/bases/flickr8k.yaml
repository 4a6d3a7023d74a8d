# The files of Flickr8k, and how its photographs are read.
model:
  init_args:
    search: {max_length: 24}
data:
  init_args:
    name: Flickr8k
    train:
      annotations: flickr8k/Flickr8k.token.txt
      images: flickr8k/images
      only: flickr8k/Flickr_8k.trainImages.txt
    validation:
      annotations: flickr8k/Flickr8k.token.txt
      images: flickr8k/images
      only: flickr8k/Flickr_8k.devImages.txt
    test:
      annotations: flickr8k/Flickr8k.token.txt
      images: flickr8k/images
      only: flickr8k/Flickr_8k.testImages.txt
    vision: {name: facebook/dinov2-small, image_size: 168, grid: 4}
