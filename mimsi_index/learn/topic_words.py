"""The words that name topics: the learner's everyday words, and closer ones. They play no part in the grouping."""

from mimsi_index.learn.auto.vocabulary import EVERYDAY_WORDS

_WORDS = """
    portrait, selfie, group photo, family, couple, bride, toddler, teenager, elderly person, soldier, dancer,
    musician, doctor, chef, police officer, costume, birthday, christmas, graduation, parade, protest, festival,
    fireworks, picnic, camping, hiking, fishing, skiing, surfing, swimming, diving, sailing, rowing, cycling, running,
    climbing, football, basketball, baseball, tennis, golf, ice hockey, boxing, gymnastics, yoga, horse riding,
    motor racing, skateboarding,
    puppy, terrier, spaniel, retriever, setter, pointer, poodle, beagle, bloodhound, basset hound, greyhound,
    wolfhound, Afghan hound, dachshund, bulldog, pug, boxer dog, mastiff, Great Dane, Rottweiler, Doberman,
    German shepherd, collie, sheepdog, corgi, husky, Samoyed, chow chow, Pomeranian, Chihuahua, Pekingese, Shih Tzu,
    Maltese dog, schnauzer, Dalmatian, Saint Bernard, mountain dog, Weimaraner, kitten, tabby cat, Siamese cat,
    goat, donkey, foal, camel, llama, bison, antelope, moose, zebra, giraffe, rhinoceros, hippopotamus, tiger, leopard,
    cheetah, lynx, wolf, fox, bear, polar bear, panda, gorilla, kangaroo, koala, squirrel, hamster, hedgehog, raccoon,
    otter, seal, dolphin, shark, turtle, lizard, crocodile, eagle, owl, parrot, penguin, swan, goose, gull, heron,
    flamingo, pigeon, crow, songbird, hummingbird, woodpecker, peacock, nest, bee, ant, beetle, dragonfly, moth,
    caterpillar, snail, worm, crab, shrimp, jellyfish, octopus, starfish, coral reef, aquarium,
    rose, tulip, sunflower, daisy, orchid, lily, poppy, blossom, bouquet, cactus, fern, palm tree, pine tree,
    autumn leaves, bark, houseplant, seedling, seaweed,
    beach, coast, cliff, island, waterfall, stream, pond, marsh, canyon, cave, volcano, glacier, iceberg, dune, valley,
    savanna, jungle, park, lawn, vineyard, orchard, crop field, pasture, scrubland, bare ground, quarry, rainbow,
    storm, lightning, stars, aurora, planet, galaxy, underwater, flood,
    skyline, skyscraper, apartment block, residential area, industrial area, warehouse, construction site, highway,
    crossroads, car park, airport, runway, train station, tunnel, dam, canal, lighthouse, windmill, wind turbine,
    solar panels, power line, barn, cottage, hut, tent, palace, cathedral, mosque, temple, pyramid, ruins, monument,
    fountain, cemetery, arch, columns, facade, balcony, courtyard, town square, alley, market, shopfront, playground,
    swimming pool, amusement park, graffiti,
    living room, dining room, hotel room, corridor, staircase, lobby, attic, garage, workshop, laboratory, classroom,
    library, conference room, hospital, gym, restaurant, bar, supermarket, museum, theatre, stage, games room,
    wardrobe, desk, armchair, bookcase, fireplace, bathtub, shower, sink, washing machine, microwave, kettle,
    sports car, racing car, vintage car, van, taxi, ambulance, fire engine, tram, locomotive, excavator, tank, scooter,
    ship, sailing boat, canoe, fighter jet, helicopter, hot-air balloon, rocket, drone, dashboard, number plate,
    traffic light, road sign,
    apple, pear, banana, orange, lemon, lime, grapefruit, peach, plum, cherry, grapes, strawberry, berries, melon,
    watermelon, pineapple, mango, papaya, kiwi fruit, pomegranate, avocado, coconut, nuts, tomato, bell pepper,
    chilli, cucumber, courgette, aubergine, pumpkin, potato, carrot, beetroot, onion, garlic, leek, ginger, cabbage,
    lettuce, broccoli, asparagus, beans, maize, herbs, spices, milk, yoghurt, butter, juice, tea, beer, cocktail,
    soft drink, sandwich, burger, sausage, steak, seafood, sushi, noodles, pasta, curry, chips, dumplings, pancakes,
    breakfast cereal, pastry, biscuits, chocolate, ice cream, barbecue, tin can, carton,
    t-shirt, jumper, coat, suit, skirt, jeans, shorts, swimwear, uniform, scarf, gloves, socks, trainers, boots,
    sandals, high heels, handbag, backpack, suitcase, wristwatch, ring, necklace, sunglasses, cosmetics, tattoo,
    laptop, headphones, loudspeaker, printer, games console, circuit board, battery, robot, machine, gears, screws,
    hand tools, power tool, gun, sword, medicine, doll, teddy bear, board game, playing cards, balloons, gift,
    violin, drums, trumpet, pottery, mask, stained glass, mosaic, embroidery, banknote, postage stamp, trophy,
    document, handwriting, receipt, form, spreadsheet, presentation slide, whiteboard, diagram, floor plan,
    sheet music, barcode, QR code, identity card, business card, menu, poster, advertisement, book cover, web page,
    chat messages, source code, video game, meme, icon, comic, anime, sketch, watercolour, abstract art, 3D render,
    pixel art, old photograph, satellite image, thermal image, security camera footage,
    cells, tissue section, bacteria, algae, plankton, larva, crystals, fibres, particles, bubbles, MRI scan, CT scan,
    ultrasound, retina, skin, teeth, eye, bones, fossil, mineral, marble, gravel, rust, crack, rubbish
"""
_VAGUE = "object", "thing", "scene", "image", "background"
TOPIC_WORDS: tuple[str, ...] = tuple(
    word for word in dict.fromkeys([*EVERYDAY_WORDS, *map(str.strip, _WORDS.split(","))]) if word not in _VAGUE
)
